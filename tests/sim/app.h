// The app that is moved: a real SQLite database and some files, on its box's simulated disk.
#pragma once

#include "tests/sim/box.h"

namespace rehome::sim {

// It first has the judge see whether each acknowledged write is there, and then writes until it is stopped.
// Behind an edge, it writes once for each request.
void start_app(Box& box, const Path& dir);
// Returns once it has ended, by itself or by force.
void stop_app(Box& box);
// Has the judge see the data of a box that is off.
void inspect_data(Box& box);
// Has the judge see what `rehome export` would make of the store as it is now. `what` names that copy. It
// returns at once.
void inspect_stored_copy(const char* what);

}  // namespace rehome::sim
