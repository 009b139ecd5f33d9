// What happens on the stage.
#pragma once

#include "tests/sim/stage.h"

namespace rehome::sim {

// The dice choose the moves, the operators' mistakes, and which faults may strike how often.
void tell_random_story(Stage& stage);

// The last is a dirty rollback between two mount points, of a database that has no WAL.
REHOME_ENUM(Script, live, offline, staged, abort, clean_rollback, dirty_rollback, mounted)

// One move by the book. `fault` strikes at the `moment`th of those that it fits, counted from 1.
// Gives how many there were.
int64_t tell_scripted_story(Stage& stage, Script script, Fault fault, int64_t moment);

}  // namespace rehome::sim
