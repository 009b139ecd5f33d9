// What a step takes from the evidence into the record.
#pragma once

#include "core/protocol/evidence.h"
#include "core/protocol/transitions.h"

namespace rehome {

// What the sources say that they keep.
std::vector<LeftBehind> left_behind(const Evidence& evidence);
// From the source's stop until the app was healthy again, by the two boxes' clocks. A rollback from
// a target that served has two pauses, and this is the longer.
std::optional<int64_t> measured_pause_ms(const Evidence& evidence);

// A step whose gate is open, with what it takes from the evidence into the record.
Transition transition_for(Step step, Actor actor, const Evidence& evidence, const std::string& by);

}  // namespace rehome
