// Works out how to wire a plugin into scratch boxes, from the hooks that it declares.
#pragma once

#include "core/tools/verify/inspection.h"
#include "core/tools/verify/subject.h"

namespace rehome::verify {

// Whether the plugin also gets the calls of observers, such as `page`.
enum class Observers { wired, left_out };

// Returns an overlay (see core/tools/sandbox/overlay.h) with the plugin's entry and its bindings:
//
// - It replaces the provider of each hook that it names. If it wraps, `next` reaches the bundled one, and it
//   goes `around` a hook that has none.
// - A store or a runtime that does not wrap, and has the hooks that are essential, takes its whole group.
// - With "*", it goes `around` or `before` every group that a move calls, except those that it calls itself.
// - The item hooks become the item `plugin`.
Value wiring_for(const Subject& subject, const Inspection& inspection, Observers observers);

}  // namespace rehome::verify
