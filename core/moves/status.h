// The status view, as a pure function of the evidence.
#pragma once

#include "core/moves/evidence.h"
#include "core/moves/transitions.h"
#include "core/moves/view.h"

namespace rehome {

// All but `progress`.
View view_of(const Evidence& evidence);

// What the sources say that they keep.
std::vector<LeftBehind> left_behind(const Evidence& evidence);
// From the source's stop until the app was healthy again, by the two boxes' clocks. A rollback from
// a target that served has two pauses, and this is the longer.
std::optional<int64_t> measured_pause_ms(const Evidence& evidence);

// A step whose gate is open, with what it takes from the evidence into the record.
Transition transition_for(Step step, Actor actor, const Evidence& evidence, const std::string& by);

// The box whose long work the operation is waiting for, if any.
std::optional<BoxName> busy_box(const Evidence& evidence);

}  // namespace rehome
