// The gates of a move in flight, as pure functions. The verbs and the status view both ask here.
#pragma once

#include "core/protocol/api_types.h"
#include "core/protocol/evidence.h"

namespace rehome {

// Why `verb` may not be given now, or nothing when it may.
std::optional<Refusal> objection_to_verb(Verb verb, const Evidence& evidence);

// Why the move may not leave its state forwards, or nothing when it may. A live move's agents ask this.
std::optional<Refusal> objection_to_advancing(const Evidence& evidence);

// The verb that takes the move forward, now or once the boxes have done their part.
std::optional<Verb> next_verb(const Record& record);

inline Step step_of_verb(Verb verb) { return enum_named<Step>(name_of(verb)).value(); }
bool gate_checks_seal(State state);

// Adds to a sentence about `box` what the box itself says, or that it says nothing.
std::string with_box_status(const std::string& sentence, const Evidence& evidence, Part role,
                            const BoxName& box);

// Whether an offline move has opened, and cannot finish because the app crashes or cannot start there.
bool is_app_down_on_target(const Evidence& evidence);

}  // namespace rehome
