// What happens on the stage.
#pragma once

#include "tests/sim/stage.h"

namespace rehome::sim {

// The dice choose the moves, the operators' mistakes, and which faults may strike how often.
void tell_random_story(Stage& stage);

// `mounted` is a dirty rollback between two mount points, of a database that has no WAL. The scripts after it
// are about sleep; see sleep_scripts.cpp.
REHOME_ENUM(Script, live, offline, staged, abort, clean_rollback, dirty_rollback, mounted, sleep, evict,
            evict_mounted, move_asleep, abort_asleep, hand_over)

inline Theme theme_of(Script script) { return script < Script::sleep ? Theme::moving : Theme::sleeping; }

// Sets a script about sleep up, calls `arm`, and follows the script. Returns whether it went by the book.
bool follow_sleep_script(Script script, Operator& person, const std::function<void()>& arm);

// One script by the book. `fault` strikes at the `moment`th of those that it fits, counted from 1.
// Gives how many there were.
int64_t tell_scripted_story(Stage& stage, Script script, Fault fault, int64_t moment);

}  // namespace rehome::sim
