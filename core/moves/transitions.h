// The state machine of a move, for both modes, as a table and a pure function.
#pragma once

#include <span>

#include "sdk/model/record.h"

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
  // or the pause and what is left behind. For `start`, the new move.
  Move move;
  std::string by;
  Time at;
};

// The next revision of the record. Code::conflict when the record has moved on, and Code::forbidden for a
// step that the table does not have.
Result<Record> after(Record record, const Transition& transition);

// Whether the holder may run the app while the record is in this state.
bool lets_holder_run(State state);
bool can_abort(State state);

}  // namespace rehome
