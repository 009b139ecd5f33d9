// The state machine of a move, for both modes, as a table and a pure function.
#pragma once

#include <span>

#include "sdk/cpp/types/record.h"

namespace rehome {

// A watcher is any box that judges a deadline.
REHOME_ENUM(Actor, person, source, sealer, target, watcher)

struct Rule {
  Mode mode;
  Step step;
  State from;
  State to;
  Actor actor;
};

std::span<const Rule> transition_table();

// A step, with the record that its author saw.
struct Transition {
  Step step = Step::start;
  Actor actor = Actor::person;
  Incarnation incarnation;
  // The move as it was seen, in the state that it was in, with what this step adds: the sealer, the seal,
  // a reason, a warning, or the pause and what is left behind. Any step may add stubs. For `start`, the new
  // move.
  Move move;
  std::string by;
  Time at;
};

struct Evidence;
Transition transition_for(Step step, Actor actor, const Evidence& evidence, const std::string& by);

// The next revision of the record. Code::conflict when the record has moved on, and Code::forbidden for a
// step that the table does not have.
Result<Record> apply_transition(Record record, const Transition& transition);

// Puts the record's move into `state`, with the holder that belongs to that, and adds the event. It asks no
// table, so it is for `after` and for an operator's resolutions and relocations alone.
Record enter_state(State state, Record record, Step step, const std::string& by, Time at);

bool may_take_step(const Move& move, Step step, Actor actor);
// The step that `actor` takes by itself once the gate of the move's state is open, if there is one.
std::optional<Step> automatic_step(const Move& move, Actor actor);

bool can_abort(const Move& move);
// Whether a failure or a deadline aborts the move with nobody asked.
bool aborts_automatically(const Move& move);

}  // namespace rehome
