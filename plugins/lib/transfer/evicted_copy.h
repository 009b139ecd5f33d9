// The store objects that describe an evicted instance's copy. The evictor writes them, and relocations,
// exports and pruning read them.
//
// The copy's document is written once, beside its segments, so the data store alone is enough to get the data
// back. What the instance has outside its directory can change while it is evicted. Its holder then puts a
// newer description into the control store.
#pragma once

#include "plugins/lib/transfer/standby_copy.h"

namespace rehome {

struct EvictedCopy {
  static constexpr int64_t format = 1;
  Seal contents;  // As in StandbyCopy.
  Carry carry;
  Digest stamp;          // As in VerifiedCopy.
  int64_t revision = 0;  // That of the record when the carry and the variables were read.
  REHOME_FIELDS(contents, carry, stamp, revision)
};

// A lane's id contains its incarnation and generation, so that its fate can be decided without reading it.
LaneId new_evicted_lane(const Record& record);
bool is_evicted_lane(std::string_view lane);
// Returns the generation in which the lane was begun, or nothing if it is not a lane of that incarnation.
std::optional<int64_t> generation_of_evicted_lane(std::string_view lane, const Incarnation& incarnation);

// The addresses of the copy's own document, and of the newer description.
ObjectAddress evicted_copy_address(const std::string& store, const HostName& host, const LaneId& lane);
ObjectAddress evicted_description_address(const HostName& host, const LaneId& lane);

// Returns the lane in the store that has its copy. That is the one that it cites, or else the box's data
// store, to which an operator may have copied the old one. If neither has it, the error is that of the cited
// store.
Result<Lane> locate_evicted_lane(Context& context, const Key& key, const BoxInfo& box, const HostName& host,
                                 const Lane& cited);

Status put_evicted_copy(Context& context, const Key& key, const ObjectAddress& address,
                        const EvictedCopy& copy);

// Reads the copy's own document. Fails with Code::corrupt if it is missing, damaged or another lane's.
Result<EvictedCopy> read_evicted_copy(Context& context, const Key& key, const std::string& store,
                                      const HostName& host, const LaneId& lane);
// The same, with the newer description if there is a usable one.
Result<EvictedCopy> read_latest_evicted_copy(Context& context, const Key& key, const std::string& store,
                                             const HostName& host, const LaneId& lane);

}  // namespace rehome
