// The gates of a move in flight. A gate is the list of conditions that must hold before the move leaves a
// state forwards. The gate for starting a move is in start_gate.h.
//
// An operator's verbs, the agents of a live move and the status view all ask these functions, so the status
// always explains what a verb would be refused for. All of them are pure. An objection is the refusal that
// the first unmet condition gives.
#pragma once

#include "core/protocol/api_types.h"
#include "core/protocol/evidence.h"

namespace rehome {

// Returns why an operator may not give `verb` now, or nothing if they may. It objects if there is no move, if
// the verb is not the next one, or if the gate is closed.
//
// For `abort` it looks only at the record. It does not object to aborting a move that already goes back, so
// that a repeated abort succeeds; the caller must ask `can_abort` whether there is a step to write.
std::optional<Refusal> objection_to_verb(Verb verb, const Evidence& evidence);

// Returns why the move may not leave its state forwards, or nothing if the gate is open. The gate of a stuck
// move is closed. Requires a move in flight.
std::optional<Refusal> objection_to_advancing(const Evidence& evidence);

// Returns the verb that takes the move forward, either now or once the boxes have done their work. Returns
// nothing if there is no move, or if only agents can take the next step, as in a rollback and in a live move
// that has neither opened nor been aborted.
std::optional<Verb> next_verb(const Record& record);

// Returns the step that the verb takes.
inline Step step_of_verb(Verb verb) { return enum_named<Step>(name_of(verb)).value(); }

// Returns whether the gate of `state` reads Evidence::seal_problem, in either mode.
bool gate_checks_seal(State state);

// Completes a `sentence` that says what `box` has not done yet. It appends that the box is silent or its
// agent has ended, or else the reason in the box's report for `role`, or else "wait for it".
std::string with_box_status(const std::string& sentence, const Evidence& evidence, Part role,
                            const BoxName& box);

// Returns whether an offline move is open, but cannot finish because the app crashes or does not start on the
// target. Requires a move in flight.
bool is_app_down_on_target(const Evidence& evidence);

}  // namespace rehome
