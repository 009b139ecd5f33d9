// The state machine of a move: a table of the allowed steps, and the functions that apply a step to a record.
// Agents and commands both use it. Nothing here does I/O; records.h stores the result.
//
// docs/architecture.md has the recipe for a new state.
#pragma once

#include <span>

#include "sdk/cpp/types/record.h"

namespace rehome {

struct Evidence;

// Who takes a step: an operator, or an agent in one of its roles. A watcher is any box that checks a
// deadline. A rule that names the watcher allows its step to every actor, including a person.
REHOME_ENUM(Actor, person, source, sealer, target, watcher)

// One row of the table: in a move of this mode, `actor` may take `step` from one state to another.
struct Rule {
  Mode mode;
  Step step;
  State from;
  State to;
  Actor actor;
};

// Returns all rules, so that tests can check that they reach each one.
std::span<const Rule> transition_table();

// A request to take one step. It carries what its author saw of the record, so that it is rejected if the
// record has changed since.
struct Transition {
  Step step = Step::start;
  Actor actor = Actor::person;
  Incarnation incarnation;
  // The move as the author saw it, still in the old state, plus the fields that this step sets: the sealer,
  // the seal, the upgrade, a reason, a warning, or the pause and what is left behind. Any step may add stubs.
  // When a move starts, this is the new move.
  Move move;
  std::string by;  // The operator or the box, for the event log.
  Time at;
};

// Builds the transition for a step, and fills in the fields that come from the reports: the stubs, the sealer
// for `seal`, and the move's results for `finish`. Requires a move in flight, and that the caller has found
// the gate open (see gates.h).
Transition transition_for(Step step, Actor actor, const Evidence& evidence, const std::string& by);

// Returns the next revision of the record. It checks the table, but not the gate.
//
// Fails with Code::conflict if the record is no longer what the transition's author saw, or if a stuck move
// is marked stuck again. Fails with Code::forbidden if the table has no such rule, or if the transition lacks
// a field that its step needs.
Result<Record> apply_transition(Record record, const Transition& transition);

// Puts the record's move into `state`, sets the holder that the state calls for, raises the revision and
// appends the event. State::none ends the move, and summarises it in Record::last. Requires a move.
//
// It does not check the table, so only `apply_transition`, resolutions and relocations may use it.
Record enter_state(State state, Record record, Step step, const std::string& by, Time at);

// Returns whether the table lets `actor` take `step` in the move's state. The gate may still be closed.
bool may_take_step(const Move& move, Step step, Actor actor);

// Returns the step that an agent takes as `actor` as soon as the gate of the move's state is open. Returns
// nothing if the next step is another actor's, or is one that a role proposes when its work is done.
std::optional<Step> automatic_step(const Move& move, Actor actor);

// Returns whether an abort would turn the move back. It would not once the move is committed or already goes
// back, nor if the target may have taken writes and the source, which would get them, is lost.
bool can_abort(const Move& move);

// Returns whether agents abort the move on a failure or at a deadline, without asking an operator. That holds
// for a live move that can be aborted and whose source is not lost.
bool aborts_automatically(const Move& move);

// Returns whether a box on which a role has failed aborts the move. That also holds for the target of an
// evicted instance, although such a move has no deadline.
bool aborts_on_failure(const Move& move, const BoxName& failed);

// Returns a clause that says which writes a rollback dropped, and where they are.
std::string describe_dropped(const DroppedWrites& dropped);

}  // namespace rehome
