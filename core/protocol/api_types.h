// The status view of an instance's move. Its field names are a promise to scripts.
#pragma once

#include "core/protocol/refusal.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

REHOME_ENUM(Verb, seal, flip, open, finish, abort)

REHOME_ENUM(Resolution, retry, target_lost, source_lost, accept_difference, serve_sealed)

struct ResolveRequest {
  Resolution resolution = Resolution::retry;
  bool yes = false;  // Without it, all but a retry are refused, in a sentence that says what may be lost.
  REHOME_FIELDS(resolution, yes)
};

// As it was written, and not yet checked. Exactly one place must be given; `to` is a box or else a region.
struct Destination {
  std::optional<std::string> box;
  std::optional<std::string> region;
  std::optional<std::string> to;
  bool allow_upgrade = false;
  REHOME_FIELDS(box, region, to, allow_upgrade)
};

struct ItemView {
  std::string id;
  std::string owner;
  ItemStatus status = ItemStatus::waiting;
  std::string detail;
  REHOME_FIELDS(id, owner, status, detail)
};

struct ReportView {
  Part role = Part::source;
  BoxName box;
  Phase phase = Phase::failed;
  Time at;
  bool fresh = false;
  std::string reason;
  bool stubbed = false;
  REHOME_FIELDS(role, box, phase, at, fresh, reason, stubbed)
};

struct StagingView {
  BoxName target;
  bool ready = false;  // The target has the last round that was asked for.
  REHOME_FIELDS(target, ready)
};

// Whether the holder runs the app, as its fleet entry says.
REHOME_ENUM(Serving, running, stopped, starting, unhealthy, unknown)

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
  bool failed = false;
  std::optional<std::string> stuck;
  std::vector<ItemView> items;
  std::vector<ReportView> reports;
  std::vector<LeftBehind> left;
  std::optional<LastMove> last;
  BoxName holder;
  Serving serving = Serving::unknown;
  std::optional<StagingView> staging;
  std::optional<Progress> progress;
  std::string reason;  // Why the move goes back, if it does.
  std::optional<RollbackId> rollback;
  std::vector<BoxName> lost;
  std::string upgrade;            // From which build to which, once a target has landed another.
  std::optional<Time> copied_at;  // Of a relocation: when the standby copy that it lands was made.
  std::vector<Stub> stubs;        // Of the move in flight.
  std::string problem;            // Why `serving` is `unhealthy`.
  int64_t restarts = 0;
  std::string last_exit;
  std::optional<Time> last_exit_at;
  REHOME_FIELDS(host, id, mode, state, from, to, source, target, sealer, boxes, requested_by, next, waiting,
                can_abort, failed, stuck, items, reports, left, last, holder, serving, staging, progress,
                reason, rollback, lost, upgrade, copied_at, stubs, problem, restarts, last_exit, last_exit_at)
};

struct MoveList {
  std::vector<View> moves;  // Of each instance that is moving or staged.
  std::vector<HostName> unreadable;
  REHOME_FIELDS(moves, unreadable)
};

// What `--dry-run` shows.
struct Plan {
  HostName host;
  bool ok = false;
  std::optional<BoxName> source;
  std::optional<BoxName> target;
  std::vector<BoxName> boxes;
  int64_t bytes = 0;
  std::vector<Refusal> blockers;
  std::vector<LeftBehind> left;
  std::vector<Stub> stubs;
  std::vector<std::string> notes;  // From the boxes' checks. They block nothing.
  REHOME_FIELDS(host, ok, source, target, boxes, bytes, blockers, left, stubs, notes)
};

}  // namespace rehome
