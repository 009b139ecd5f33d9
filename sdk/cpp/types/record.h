// The record: who holds an instance, and its move. It is the only authority, and only the core writes it.
#pragma once

#include <algorithm>

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/types/names.h"
#include "sdk/cpp/types/states.h"

namespace rehome {

REHOME_ENUM(Mode, offline, live)
// What takes a move from one state to the next. Those after `abort` mark it, and may leave its state.
REHOME_ENUM(Step, start, relocate, cut, seal, sealed, flip, landed, probe, open, finish, abort, stuck,
            recovered, retry, target_lost, source_lost, accept_difference, serve_sealed)
REHOME_FORBID_ORDERING(Step)
// Whether the step is one that `move resolve` takes.
constexpr bool is_resolution(Step step) {
  return step == Step::retry || step == Step::target_lost || step == Step::source_lost ||
         step == Step::accept_difference || step == Step::serve_sealed;
}
REHOME_ENUM(MoveOutcome, done, aborted, rolled_back)

// A box's data store. Other boxes learn of it through the control store, so it comes with proof that
// somebody who holds the key named it.
struct DataStore {
  std::string url;  // Empty: the control store.
  std::string proof;
  REHOME_FIELDS(url, proof)
  bool operator==(const DataStore&) const = default;
};

struct Lane {
  LaneId id;
  DataStore store;
  REHOME_FIELDS(id, store)
};

// Rounds sent ahead, with no move in flight.
struct Staging {
  Lane lane;
  BoxName target;
  int64_t request = 0;  // Each `move stage` raises it, and asks for one more round.
  REHOME_FIELDS(lane, target, request)
};

// Something that a source keeps.
struct LeftBehind {
  BoxName box;
  Path path;
  std::string reason;
  REHOME_FIELDS(box, path, reason)
};

// A hook that a box answers with a fixed outcome.
struct Stub {
  BoxName box;
  std::string hook;
  std::string item;  // For item.seal and item.land: the entry under `items:`.
  Outcome answer = Outcome::ok;
  std::string effect;  // What that does to a move, as a clause.
  REHOME_FIELDS(box, hook, item, answer, effect)
  bool operator==(const Stub&) const = default;
};

struct Rollback {
  RollbackId id;
  Lane lane;               // For the target's writes.
  bool recovered = false;  // The source has taken the instance back, so the target's copy is out of date.
  // An operator has given up the target's writes: the source is to serve the copy that it sealed.
  bool serves_sealed = false;
  REHOME_FIELDS(id, lane, recovered, serves_sealed)
};

struct Move {
  MoveId id;
  Mode mode = Mode::offline;
  State state = State::none;
  Region from;
  Region to;
  BoxName source;  // The holder when the move began.
  BoxName target;
  std::vector<BoxName> boxes;  // The source boxes, the holder first.
  Lane lane;
  int64_t generation = 0;  // When the move began.
  std::string requested_by;
  Time started_at;
  std::optional<BoxName> sealer;
  std::optional<Digest> seal;
  std::optional<std::string> stuck;  // Why a person is needed.
  std::vector<LeftBehind> left;
  std::optional<int64_t> pause_ms;
  std::optional<DataStore> source_store;  // Nothing if the source has none: a return then uses the lane's.
  Duration soak = 0s;                     // The target's, for whoever judges a deadline.
  std::string reason;                     // Why it goes back, if it does.
  std::optional<Rollback> rollback;
  int64_t retries = 0;        // The retry epoch.
  std::vector<BoxName> lost;  // An operator has vouched that these are off.
  bool difference_accepted = false;
  std::string warning;
  bool allow_upgrade = false;  // The target may run another build than the source.
  std::string upgrade;         // Which, if it does.
  // Of a relocation, which lands a standby copy because the source is lost: when that was made.
  std::optional<Time> copied_at;
  std::vector<Stub> stubs;  // Each that a participant has had at the start or since.
  REHOME_FIELDS(id, mode, state, from, to, source, target, boxes, lane, generation, requested_by, started_at,
                sealer, seal, stuck, left, pause_ms, source_store, soak, reason, rollback, retries, lost,
                difference_accepted, warning, allow_upgrade, upgrade, copied_at, stubs)

  bool is_lost(const BoxName& box) const { return std::find(lost.begin(), lost.end(), box) != lost.end(); }
};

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
  REHOME_FIELDS(id, outcome, source, target, ended_at, pause_ms, left, reason, lost, warning, upgrade, stubs)
};

// One transition.
struct Event {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  int64_t revision = 0;  // Of the record that it made, which orders a host's events.
  MoveId move;
  Step step = Step::start;
  State from = State::none;
  State to = State::none;
  std::string by;
  Time at;
  REHOME_FIELDS(host, incarnation, revision, move, step, from, to, by, at)
};

// What the operator wants of the holder. A deleted record stays, so that no swap can meet a missing key.
REHOME_ENUM(Wish, running, stopped, deleted)

struct Record {
  static constexpr int64_t format = 1;
  HostName host;
  std::string account;
  AppName app;
  Incarnation incarnation;
  Region region;
  BoxName holder;
  int64_t generation = 0;
  int64_t revision = 0;  // Rises with every write, through all incarnations.
  Wish wish = Wish::running;
  std::optional<Staging> staging;
  std::optional<Move> move;
  std::optional<LastMove> last;
  // The newest move's transitions. They are written with the state, so a crash cannot lose one.
  std::vector<Event> history;
  // The generation at which a relocation began, until the app may have run on another box. If the relocation
  // is given up, the lost box's data of this generation is still the instance's.
  std::optional<int64_t> relocated_from;
  REHOME_FIELDS(host, account, app, incarnation, region, holder, generation, revision, wish, staging, move,
                last, history, relocated_from)

  State state() const { return move ? move->state : State::none; }
};

}  // namespace rehome
