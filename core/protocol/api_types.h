// The requests and replies of the move API (core/tools/operations/move_api.h).
//
// The command line prints these as JSON and the console sends them over HTTP. Scripts rely on the field
// names, so do not rename or remove a field. docs/openapi.json describes each one.
#pragma once

#include "core/protocol/refusal.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

// The commands with which an operator takes a move forward or aborts it. Each has a Step of the same name.
REHOME_ENUM(Verb, seal, flip, open, finish, abort)

// The ways out of a move that is stuck or has lost a box (`rehome move resolve`). Each has a Step of the same
// name. See resolution.h.
REHOME_ENUM(Resolution, retry, target_lost, source_lost, accept_difference, serve_sealed)

struct ResolveRequest {
  Resolution resolution = Resolution::retry;
  // Confirms the possible loss of data. Without it, every resolution except `retry` is refused, with a
  // sentence that says what may be lost.
  bool yes = false;
  REHOME_FIELDS(resolution, yes)
};

// Where an instance should move, as the operator wrote it. The start gate validates it: exactly one of `box`,
// `region` and `to` must be given.
struct Destination {
  std::optional<std::string> box;
  std::optional<std::string> region;
  std::optional<std::string> to;  // Names a box or, if no box has that name, a region.
  bool allow_upgrade = false;     // The target may run another build than the source.
  REHOME_FIELDS(box, region, to, allow_upgrade)
  bool shares_trial = false;  // See Move::shares_trial. Only a drain sets it, so it is no part of the API.
};

// One line of the manifest, which lists what a move checks (see sdk/cpp/types/items.h).
struct ItemView {
  std::string id;
  std::string owner;  // Who checks it: "start", "sealer", "landing" or "operator".
  ItemStatus status = ItemStatus::waiting;
  std::string detail;
  REHOME_FIELDS(id, owner, status, detail)
};

// A summary of one box's report on one of its roles.
struct ReportView {
  Part role = Part::source;
  BoxName box;
  Phase phase = Phase::failed;
  Time at;
  bool fresh = false;  // The report is younger than `silent_after`.
  std::string reason;
  bool stubbed = false;
  REHOME_FIELDS(role, box, phase, at, fresh, reason, stubbed)
};

// Data that `move stage` sends ahead, while no move is in flight.
struct StagingView {
  BoxName target;
  bool ready = false;  // The target has applied the last round that was requested.
  REHOME_FIELDS(target, ready)
};

// Whether the holder runs the app, according to its fleet entry. It is `unknown` if that entry is missing or
// stale, or the agent has ended. An app that is `asleep` starts at the next request, and so does one that is
// `evicted`, whose data is only in the store.
REHOME_ENUM(Serving, running, stopped, starting, unhealthy, unknown, asleep, evicted)

// The status of an instance and of its move, as `rehome move status` shows it. The fields about the move are
// empty when none is in flight. status.h computes it.
struct View {
  HostName host;
  std::optional<MoveId> id;
  std::optional<Mode> mode;
  State state = State::none;
  std::optional<Region> from;
  std::optional<Region> to;
  std::optional<BoxName> source;
  std::optional<BoxName> target;
  std::optional<BoxName> sealer;
  std::vector<BoxName> boxes;
  std::string requested_by;
  std::string next;     // The verb that comes next, or empty.
  std::string waiting;  // Why the move cannot go on yet; empty when it can.
  bool can_abort = false;
  bool failed = false;               // A box or a gate reports a failure. `stuck` is separate.
  std::optional<std::string> stuck;  // Why the move needs `rehome move resolve`, if it does.
  std::vector<ItemView> items;
  std::vector<ReportView> reports;
  std::vector<LeftBehind> left;  // What stays on the source boxes.
  std::optional<LastMove> last;  // The last move that has ended.
  BoxName holder;
  Serving serving = Serving::unknown;
  std::optional<StagingView> staging;
  std::optional<Progress> progress;
  std::string reason;  // Why the move goes back, if it does.
  std::optional<RollbackId> rollback;
  std::vector<BoxName> lost;      // The boxes that an operator has declared lost.
  std::string upgrade;            // The old and the new build, once the target has landed another.
  std::optional<Time> copied_at;  // For a relocation: when its standby copy was made.
  std::vector<Stub> stubs;        // The stubs that the move in flight has met.
  std::string problem;            // Why `serving` is `unhealthy`.
  int64_t restarts = 0;
  std::string last_exit;
  std::optional<Time> last_exit_at;
  bool from_eviction = false;  // The relocation lands an evicted instance's copy, and loses no write.
  REHOME_FIELDS(host, id, mode, state, from, to, source, target, sealer, boxes, requested_by, next, waiting,
                can_abort, failed, stuck, items, reports, left, last, holder, serving, staging, progress,
                reason, rollback, lost, upgrade, copied_at, stubs, problem, restarts, last_exit, last_exit_at,
                from_eviction)
};

// The result of `rehome move list`.
struct MoveList {
  std::vector<View> moves;           // One for each instance that is moving or staged.
  std::vector<HostName> unreadable;  // The hosts whose records cannot be read.
  REHOME_FIELDS(moves, unreadable)
};

// The start gate's verdict on a move that has not started, as `--dry-run` shows it.
struct Plan {
  HostName host;
  bool ok = false;  // There are no blockers.
  std::optional<BoxName> source;
  std::optional<BoxName> target;
  std::vector<BoxName> boxes;     // The source boxes, the holder first.
  int64_t bytes = 0;              // The size of the instance's data.
  std::vector<Refusal> blockers;  // Every reason why the move cannot start, the most basic first.
  std::vector<LeftBehind> left;
  std::vector<Stub> stubs;
  std::vector<std::string> notes;  // Remarks from the boxes' checks, which block nothing.
  REHOME_FIELDS(host, ok, source, target, boxes, bytes, blockers, left, stubs, notes)
};

}  // namespace rehome
