// Copies of an instance that no move is about: standby copies, exports, and what is left to prune.
#pragma once

#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/hook.h"

namespace rehome {

struct StandbyPass {
  std::optional<Time> copied_at;      // Of this box's copy in the store, while it keeps one.
  std::optional<Duration> come_back;  // Nothing: not before the record changes.
  // Set while copies are made less often than the row asks, to spare the app: the interval that applies.
  std::optional<Duration> stretched_interval;
  REHOME_FIELDS(copied_at, come_back, stretched_interval)
};

struct StandbySummary {
  BoxName box;
  int64_t generation = 0;
  Time at;  // It has all that was written before then, by the clock of `box`.
  int64_t bytes = 0;
  Lane lane;
  std::optional<Duration> stretched_interval;  // As in StandbyPass.
  REHOME_FIELDS(box, generation, at, bytes, lane, stretched_interval)
};

struct MaybeStandby {
  std::optional<StandbySummary> copy;
  REHOME_FIELDS(copy)
};

struct RelocationSeal {
  Digest digest;
  REHOME_FIELDS(digest)
};

REHOME_ENUM(CopyKind, sealed, standby, staged)

struct ExportRequest {
  HostName host;
  std::optional<Record> record;  // Without it, only standby copies are looked for.
  Path dir;                      // Absent, or empty.
  bool staged = false;           // Pass over a standby copy.
  bool ltx = false;
  Path env_file;  // Absent. Empty: the env file is not written.
  REHOME_FIELDS(host, record, dir, staged, ltx, env_file)
};

struct Exported {
  HostName host;
  Path dir;
  CopyKind copy = CopyKind::standby;
  std::optional<Time> at;
  int64_t bytes = 0;
  std::vector<Path> databases;
  std::vector<Note> warnings;
  REHOME_FIELDS(host, dir, copy, at, bytes, databases, warnings)
};

struct PruneRequest {
  std::vector<App> apps;  // This box's.
  std::optional<HostName> only;
  std::optional<Duration> older_than;  // Nothing is due without it.
  bool remove = false;
  // Of this instance, parked data that may exist nowhere else is due like any other.
  std::optional<HostName> discard;
  REHOME_FIELDS(apps, only, older_than, remove, discard)
};

REHOME_ENUM(LeftoverKind, parked, lane, move)
// `due` is old enough to go, and `kept` never goes.
REHOME_ENUM(LeftoverFate, recent, due, removed, kept, failed)

struct Leftover {
  HostName host;
  LeftoverKind kind = LeftoverKind::parked;
  std::string place;  // A path, or a prefix in a store.
  int64_t bytes = 0;
  std::optional<Duration> age_ms;
  LeftoverFate fate = LeftoverFate::recent;
  std::string reason;  // Why it is kept, or could not be removed.
  REHOME_FIELDS(host, kind, place, bytes, age_ms, fate, reason)
};

struct Leftovers {
  std::vector<Leftover> items;
  REHOME_FIELDS(items)
};

namespace hooks {

inline constexpr Hook<PlacedInstance, StandbyPass> standby_send{
    "standby.send", data_writer,
    "Brings this box's standby copy up to date, or drops one that is no longer wanted."};
inline constexpr Hook<Record, MaybeStandby> standby_find{"standby.find", trait::safety,
                                                         "Describes the instance's newest standby copy."};
inline constexpr Hook<Record, RelocationSeal> standby_seal{
    "standby.seal", trait::safety | trait::effect,
    "Writes the seal of a relocation from its standby copy, before the record shows that move."};
inline constexpr Hook<ExportRequest, Exported> export_copy{
    "export", data_writer, "Makes verified plain files of a copy in the store, and changes nothing there."};
inline constexpr Hook<PruneRequest, Leftovers> prune{
    "prune", data_writer,
    "Lists what is parked on this box or left in its stores, and removes what is due and not needed."};

}  // namespace hooks
}  // namespace rehome
