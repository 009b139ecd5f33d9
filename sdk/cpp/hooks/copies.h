// The hooks for copies of an instance that are not part of a move: standby copies (docs/standby.md), exports
// to plain files, and parked or staged data that can be pruned (docs/drain.md). The agent calls standby.send,
// and commands call the others. All of them need the store, and wait while it cannot be reached.
#pragma once

#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/hook.h"

namespace rehome {

// The result of one call of standby.send.
struct StandbyPass {
  std::optional<Time> copied_at;      // The time of this box's copy in the store, if it keeps one.
  std::optional<Duration> come_back;  // When to call again. Unset means not before the record changes.
  // Set while copies are made less often than the row asks, to limit how much they pause the app: the
  // interval that applies instead.
  std::optional<Duration> stretched_interval;
  REHOME_FIELDS(copied_at, come_back, stretched_interval)
};

struct StandbySummary {
  BoxName box;             // The box that made the copy.
  int64_t generation = 0;  // The record's generation at that time.
  Time at;            // The copy has everything that was written before this time, by the clock of `box`.
  int64_t bytes = 0;  // The size of the instance.
  Lane lane;
  std::optional<Duration> stretched_interval;  // As in StandbyPass.
  // Only for an evicted copy: the record's revision when its variables and timers were last described.
  int64_t revision = 0;
  REHOME_FIELDS(box, generation, at, bytes, lane, stretched_interval, revision)
};

struct MaybeStandby {
  std::optional<StandbySummary> copy;
  REHOME_FIELDS(copy)
};

struct RelocationSeal {
  Digest digest;  // The SHA-256 of the stored seal, for the record to cite.
  REHOME_FIELDS(digest)
};

// Where an export came from: a move's seal, a standby copy, rounds that were sent ahead, or an eviction.
REHOME_ENUM(CopyKind, sealed, standby, staged, evicted)

struct ExportRequest {
  HostName host;
  std::optional<Record> record;  // If unset, only standby copies are looked for.
  Path dir;                      // An absolute path, which must be absent or an empty directory.
  bool staged = false;           // Export the staged copy even if there is a standby copy.
  bool ltx = false;              // Write each database as a snapshot that Litestream can restore.
  Path env_file;  // Where to write the env file, outside `dir`. It must be absent. If empty, none is written.
  // Export the evicted copy in this lane, even if the record no longer cites it.
  std::optional<LaneId> evicted;
  REHOME_FIELDS(host, record, dir, staged, ltx, env_file, evicted)
};

struct Exported {
  HostName host;
  Path dir;
  CopyKind copy = CopyKind::standby;
  std::optional<Time> at;  // When the copy was made, if that is known.
  int64_t bytes = 0;
  std::vector<Path> databases;  // Relative to `dir`.
  std::vector<Note> warnings;   // What may be torn or damaged, or could not be kept.
  REHOME_FIELDS(host, dir, copy, at, bytes, databases, warnings)
};

struct PruneRequest {
  std::vector<App> apps;               // This box's apps, whose directories may have parked data beside them.
  std::optional<HostName> only;        // Look only at this instance's leftovers.
  std::optional<Duration> older_than;  // Leftovers of this age are due. If unset, nothing is.
  bool remove = false;                 // Delete what is due. If false, the call only lists.
  // For this instance, parked data is due like any other even if it may exist nowhere else.
  std::optional<HostName> discard;
  REHOME_FIELDS(apps, only, older_than, remove, discard)
};

// Data that is parked on this box, a lane's segments in a store, or a move's objects in the control store.
REHOME_ENUM(LeftoverKind, parked, lane, move)
// `recent` is not old enough to be deleted, and `due` is. `kept` is not deleted at any age. `failed` could
// not be removed.
REHOME_ENUM(LeftoverFate, recent, due, removed, kept, failed)

struct Leftover {
  HostName host;
  LeftoverKind kind = LeftoverKind::parked;
  std::string place;  // A path, or a prefix in a store.
  int64_t bytes = 0;
  std::optional<Duration> age_ms;  // Unset if the age is not known.
  LeftoverFate fate = LeftoverFate::recent;
  std::string reason;  // Why it is kept, or could not be removed.
  REHOME_FIELDS(host, kind, place, bytes, age_ms, fate, reason)
};

struct Leftovers {
  std::vector<Leftover> items;
  REHOME_FIELDS(items)
};

namespace hooks {

// The agent calls it while the app serves, only if no move is in flight, and for one instance never twice at
// once. After an error the previous copy stays usable.
inline constexpr Hook<PlacedInstance, StandbyPass> standby_send{
    "standby.send", data_writer,
    "Brings this box's standby copy of an instance up to date, or drops a copy that is no longer wanted."};

inline constexpr Hook<Record, MaybeStandby> standby_find{
    "standby.find", trait::safety, "Describes the instance's newest standby copy, or returns none."};

// The request's record has the planned move. The seal is write-once, and is durable on ok.
inline constexpr Hook<Record, RelocationSeal> standby_seal{
    "standby.seal", trait::safety | trait::effect,
    "Writes a relocation's seal from the standby copy, before the stored record shows that move. Fails with "
    "conflict if the copy has changed, since its box is then alive."};

// The directory appears complete and durable, or not at all. Data that does not match the copy's digests
// fails with Code::corrupt.
inline constexpr Hook<ExportRequest, Exported> export_copy{
    "export", data_writer,
    "Writes a copy from the store to a directory as plain, verified files, and changes nothing in the store. "
    "Fails with conflict if the destination is in use, and with not_found if there is no copy."};

// Besides eviction.clear, this is the only hook that deletes instance data. A leftover that cannot be removed
// is listed as `failed`, and does not fail the call.
inline constexpr Hook<PruneRequest, Leftovers> prune{
    "prune", data_writer,
    "Lists what is parked on this box or left in its stores. If asked to, it deletes what is due and no "
    "longer needed."};

}  // namespace hooks
}  // namespace rehome
