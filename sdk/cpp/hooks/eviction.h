// The hooks that do an eviction's work on the data. The agent calls them in the order given here, and writes
// the record and the marker between them; see core/agent/eviction.cpp and docs/eviction.md. An error's reason
// is a clause that names what is in the way.
#pragma once

#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/data.h"

namespace rehome {

struct EvictionCheck {
  Instance instance;
  std::optional<Digest> stamp;  // From eviction.store, if that has been called.
  REHOME_FIELDS(instance, stamp)
};

struct VerifiedCopy {
  Eviction eviction;
  Digest stamp;  // Changes whenever anything in the directory does.
  REHOME_FIELDS(eviction, stamp)
};

struct EvictedInstance {
  Record record;
  Instance instance;
  Eviction eviction;
  REHOME_FIELDS(record, instance, eviction)
};

namespace hooks {

// Without a stamp, it also rolls back the databases' hot journals, for which it takes the host's lock.
inline constexpr Hook<EvictionCheck> eviction_check{"eviction.check", data_writer,
                                                    "Fails if a stopped instance's directory is in use, "
                                                    "holds something that a copy would not bring back, or no "
                                                    "longer has the stamp."};

// The app may be started meanwhile, and the call is then cancelled. It leaves a journal under this hook's
// name.
inline constexpr Hook<PlacedInstance, VerifiedCopy> eviction_store{
    "eviction.store", data_writer,
    "Stores a stopped instance in a new lane, restores that to a scratch folder, and compares it with the "
    "directory in full."};

// The caller holds the host's lock, and the record and the marker cite the copy.
inline constexpr Hook<EvictedInstance> eviction_vacate{"eviction.vacate", data_writer,
                                                       "Renames the instance's directory aside, durably."};

inline constexpr Hook<EvictedInstance> eviction_clear{"eviction.clear", data_writer,
                                                      "Deletes what eviction.vacate has renamed, unless that "
                                                      "has changed or the store lacks a part of the copy."};

inline constexpr Hook<EvictedInstance> eviction_describe{
    "eviction.describe", trait::safety | trait::effect,
    "Stores the current env file, variables, timers and build of an evicted instance, for a box that takes "
    "it "
    "over."};

// The caller holds the host's lock. It leaves a journal under this hook's name.
inline constexpr Hook<EvictedInstance> eviction_restore{
    "eviction.restore", data_writer,
    "Makes the instance's directory equal the copy, durably, and parks whatever else is there. Fails with "
    "corrupt "
    "if the copy is damaged or missing."};

// The record has no move, cites no copy of this box's, and no write of it that would is still under way.
inline constexpr Hook<PlacedInstance> eviction_drop{
    "eviction.drop", data_writer,
    "Removes the journals of eviction.store and eviction.restore. If this box has the instance's data, it "
    "deletes "
    "their copies too."};

}  // namespace hooks
}  // namespace rehome
