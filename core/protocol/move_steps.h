// Lists the hooks that a move calls, in order, with what each box has wired to them. `rehome hooks plan`
// prints the list. The order is that of the bundled roles, and a test compares it with a real move's trace.
#pragma once

#include "core/host/wiring.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

struct MoveStep {
  // The state in which the hook is first called. Unset for a hook that is called throughout.
  std::optional<State> state;
  BoxName box;
  std::string hook;  // An item's hook is followed by a space and the item's name.
  std::string provider;
  std::vector<std::string> before;
  std::vector<std::string> around;
  std::vector<std::string> after;
  REHOME_FIELDS(state, box, hook, provider, before, around, after)
};

// Returns FleetEntry::wiring for this box: the hooks of the steps, and any other that the box's own file sets
// or extends.
std::map<std::string, HookWiring> wiring_to_publish(const Wiring& wiring);

// Returns the steps of a move of `app`, and then each other hook that a box has published. A step that is off
// has the provider "off", and each step of a box that publishes no wiring has "unknown".
std::vector<MoveStep> steps_of_move(Mode mode, const AppName& app, const FleetEntry& source,
                                    const FleetEntry& target);

}  // namespace rehome
