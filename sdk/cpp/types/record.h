// The record: an instance's entry in the control store, which says which box holds it and what state its move
// is in. It is the only authority on both. Only the core writes it, by compare-and-swap; roles get it in
// their requests. docs/moves.md describes the protocol.
#pragma once

#include <algorithm>

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/types/names.h"
#include "sdk/cpp/types/states.h"

namespace rehome {

// An offline move stops the app and then copies. A live move copies while the app serves, and can roll back.
REHOME_ENUM(Mode, offline, live)
// A transition of a move. The steps that follow `abort` in this list annotate the move, and may leave it in
// the same state.
REHOME_ENUM(Step, start, relocate, cut, seal, sealed, flip, landed, probe, open, finish, abort, stuck,
            recovered, retry, target_lost, source_lost, accept_difference, serve_sealed)
REHOME_FORBID_ORDERING(Step)
// Returns whether the step is one that an operator takes with `move resolve`.
constexpr bool is_resolution(Step step) {
  return step == Step::retry || step == Step::target_lost || step == Step::source_lost ||
         step == Step::accept_difference || step == Step::serve_sealed;
}
REHOME_ENUM(MoveOutcome, done, aborted, rolled_back)

// A box's data store. Other boxes learn of it through the control store, which is not trusted, so the URL
// comes with proof that a holder of the deployment's key chose it. Use it through trusted_url().
struct DataStore {
  std::string url;    // Empty means the control store.
  std::string proof;  // A keyed hash of `url`.
  REHOME_FIELDS(url, proof)
  bool operator==(const DataStore&) const = default;
};

// Where a chain of rounds is stored. See lane.h.
struct Lane {
  LaneId id;
  DataStore store;
  REHOME_FIELDS(id, store)
};

// Rounds that `move stage` sends ahead, while no move is in flight.
struct Staging {
  Lane lane;
  BoxName target;
  int64_t request = 0;  // Each `move stage` increments this, which asks for one more round.
  REHOME_FIELDS(lane, target, request)
};

// Says that an instance's only copy is in the store, and no longer on its holder's disk. See
// docs/eviction.md.
struct Eviction {
  Lane lane;
  int64_t generation = 0;  // The record's generation when the copy was made.
  Time at;
  int64_t bytes = 0;  // The size of the instance.
  REHOME_FIELDS(lane, generation, at, bytes)
};

// A path that does not move with the instance, and stays on `box`.
struct LeftBehind {
  BoxName box;
  Path path;
  std::string reason;
  REHOME_FIELDS(box, path, reason)
};

// A hook that a box has wired to a fixed outcome instead of a provider.
struct Stub {
  BoxName box;
  std::string hook;
  std::string item;  // For item.seal and item.land: the entry under `items:`.
  Outcome answer = Outcome::ok;
  std::string effect;  // What the stub does to a move, as a clause for messages.
  REHOME_FIELDS(box, hook, item, answer, effect)
  bool operator==(const Stub&) const = default;
};

// The return of a live move after the app may have run on the target.
struct Rollback {
  RollbackId id;
  Lane lane;               // Carries the target's writes back to the source.
  bool recovered = false;  // The source has taken the instance back, so the target's copy is out of date.
  // An operator has given up the target's writes, so the source is to serve the copy that it sealed.
  bool serves_sealed = false;
  REHOME_FIELDS(id, lane, recovered, serves_sealed)
};

// Writes that the app took on a move's target, and that a rollback did not bring back.
struct DroppedWrites {
  BoxName box;
  Path path;  // Where `box` parks its copy, once its agent runs. Empty if it never said.
  REHOME_FIELDS(box, path)
};

// A move that is in flight.
struct Move {
  MoveId id;
  Mode mode = Mode::offline;
  State state = State::none;
  Region from;
  Region to;
  BoxName source;  // The holder when the move began.
  BoxName target;
  // The source boxes, which must all prove that the app is stopped. The holder is first.
  std::vector<BoxName> boxes;
  Lane lane;               // Carries the data to the target.
  int64_t generation = 0;  // The record's generation when the move began.
  std::string requested_by;
  Time started_at;
  std::optional<BoxName> sealer;     // The source box that has the data, and writes the seal.
  std::optional<Digest> seal;        // The SHA-256 of the stored seal, once it is written.
  std::optional<std::string> stuck;  // Set, to the reason, when the move needs a person.
  std::vector<LeftBehind> left;
  std::optional<int64_t> pause_ms;  // How long clients had to wait, once that is known.
  // The source's data store, for a rollback's lane. If the source has none, a rollback uses the store of
  // `lane`.
  std::optional<DataStore> source_store;
  Duration soak = 0s;  // The target's `health.soak`, so that any box can work out the move's deadlines.
  std::string reason;  // Why the move goes back, if it does.
  std::optional<Rollback> rollback;
  // The retry epoch. `move resolve` raises it, so that a phase which was stuck runs again.
  int64_t retries = 0;
  std::vector<BoxName> lost;         // The boxes that an operator has declared to be off.
  bool difference_accepted = false;  // Set by `move resolve --accept-difference`.
  std::string warning;         // What the operator should know about the data that a rollback brought back.
  bool allow_upgrade = false;  // The target may run another build than the source.
  std::string upgrade;         // Describes the change of build, if there is one.
  // Set only in a relocation, which lands a standby copy because the source is lost: when that copy was made.
  std::optional<Time> copied_at;
  std::vector<Stub> stubs;  // Every stub that a participating box has had wired since the move began.
  std::optional<DroppedWrites> dropped;
  // There was a further pause that no box could measure, such as one that began with the loss of the target.
  bool pause_is_partial = false;
  // If the instance is asleep at the cut, a target that has lately proven the same app and build need not
  // start it. A drain sets this.
  bool shares_trial = false;
  // This relocation lands an evicted instance's copy, so it loses no write and its source need not be off.
  bool from_eviction = false;
  REHOME_FIELDS(id, mode, state, from, to, source, target, boxes, lane, generation, requested_by, started_at,
                sealer, seal, stuck, left, pause_ms, source_store, soak, reason, rollback, retries, lost,
                difference_accepted, warning, allow_upgrade, upgrade, copied_at, stubs, dropped,
                pause_is_partial, shares_trial, from_eviction)

  bool is_lost(const BoxName& box) const { return std::find(lost.begin(), lost.end(), box) != lost.end(); }
};

// What the record keeps of a move that has ended. Most fields are copied from Move.
struct LastMove {
  MoveId id;
  MoveOutcome outcome = MoveOutcome::done;
  BoxName source;
  BoxName target;
  Time ended_at;
  std::optional<int64_t> pause_ms;
  std::vector<LeftBehind> left;
  std::string reason;
  std::vector<BoxName> lost;
  std::string warning;
  std::string upgrade;
  std::vector<Stub> stubs;
  std::optional<DroppedWrites> dropped;
  bool pause_is_partial = false;
  bool from_eviction = false;
  REHOME_FIELDS(id, outcome, source, target, ended_at, pause_ms, left, reason, lost, warning, upgrade, stubs,
                dropped, pause_is_partial, from_eviction)
};

// One entry in an instance's timeline of moves. It is only displayed, and decides nothing.
struct PastMove {
  MoveId id;
  Mode mode = Mode::offline;
  MoveOutcome outcome = MoveOutcome::done;
  BoxName source;
  BoxName target;
  Time started_at;
  Time ended_at;
  std::optional<int64_t> pause_ms;
  bool pause_is_partial = false;
  std::optional<DroppedWrites> dropped;
  REHOME_FIELDS(id, mode, outcome, source, target, started_at, ended_at, pause_ms, pause_is_partial, dropped)
};

// One transition of a move, as `rehome move log` shows it.
struct Event {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  // The revision of the record that the transition produced. It orders a host's events.
  int64_t revision = 0;
  MoveId move;
  Step step = Step::start;
  State from = State::none;
  State to = State::none;
  std::string by;  // The operator or the box that made the transition.
  Time at;
  REHOME_FIELDS(host, incarnation, revision, move, step, from, to, by, at)
};

// What the operator wants the holder to do with the instance. The record of a deleted instance is kept, so
// that no compare-and-swap ever meets a missing key.
REHOME_ENUM(Wish, running, stopped, deleted)

// `undone` means that an upgrade went back to the old build and the old data.
REHOME_ENUM(RestartOutcome, pending, done, undone, failed)

// What `instance sleep` and `instance wake` ask for.
REHOME_ENUM(SleepOrder, sleep, wake)

// A restart or an upgrade that an operator has asked of the holder. No move starts while it is pending.
struct Restart {
  std::string id;
  std::string version;       // The build to upgrade to, or `channels_build`. Empty for a plain restart.
  bool allow_older = false;  // That build may be older than the one that last ran.
  std::string requested_by;
  Time requested_at;
  RestartOutcome outcome = RestartOutcome::pending;
  std::string reason;               // Why it was undone or has failed.
  std::optional<int64_t> pause_ms;  // How long the app did not serve.
  std::optional<SleepOrder> order;  // If set, the holder does this in place of a restart.
  REHOME_FIELDS(id, version, allow_older, requested_by, requested_at, outcome, reason, pause_ms, order)
};

struct Record {
  static constexpr int64_t format = 2;
  HostName host;
  std::string account;  // Whose instance it is, from `--account`.
  AppName app;
  Incarnation incarnation;
  Region region;           // The holder's region.
  BoxName holder;          // The only box that may run the app.
  int64_t generation = 0;  // Rises whenever the holder changes.
  int64_t revision = 0;    // Rises with every write, and carries on across incarnations.
  Wish wish = Wish::running;
  std::optional<Staging> staging;
  std::optional<Move> move;
  std::optional<LastMove> last;  // The last move that ended.
  // The transitions of the newest move. They are written together with the state, so a crash cannot lose one.
  std::vector<Event> history;
  // The generation at which a relocation began. It is cleared once the app may have run on another box. If
  // the relocation is given up before that, the lost box's data of this generation is still the instance's.
  std::optional<int64_t> relocated_from;
  std::optional<Restart> restart;  // The newest one.
  std::vector<PastMove> recent;    // The last few moves that ended, the oldest first.
  // Set until the holder has restored the data, or a move has opened on another box. It outlasts a deletion.
  std::optional<Eviction> eviction;
  REHOME_FIELDS(host, account, app, incarnation, region, holder, generation, revision, wish, staging, move,
                last, history, relocated_from, restart, recent, eviction)

  // An older rehome must refuse an evicted instance's record, since it would drop that field when it writes.
  int64_t written_format() const { return eviction ? 2 : 1; }
  bool is_restarting() const { return restart && restart->outcome == RestartOutcome::pending; }
  State state() const { return move ? move->state : State::none; }
};

}  // namespace rehome
