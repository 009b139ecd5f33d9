// Describes a wiring for people: what serves each hook, and what differs between two configs. `rehome hooks`,
// `rehome reload`, the fleet entry and the wiring note show these descriptions. They hold no secret.
#pragma once

#include "core/host/wiring.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// The provider is "off" if the hook is not wired. Finding that out may start its plugins.
HookWiring wiring_of(const Wiring& wiring, std::string_view hook);
// Returns each hook that is not off, and both hooks of each item from YAML as "item.seal NAME" and "item.land
// NAME".
std::map<std::string, HookWiring> wiring_of_all(const Wiring& wiring);
// Returns one line, such as "landing; after: exec: ./scan.sh".
std::string describe(const HookWiring& wired);

// One thing that a config sets, such as a hook, a plugin or an app.
struct OutlinePart {
  std::string shown;  // May be empty.
  Digest digest;      // Of all its settings, shown or not.
  REHOME_FIELDS(shown, digest)
};
// The parts by their names, such as "hook page" or "app shop".
using Outline = std::map<std::string, OutlinePart>;

// Loads no plugin and reads no secret.
Outline outline_of(const Config& config);
// Returns a line for each part that differs.
std::vector<std::string> differences(const Outline& before, const Outline& after);

}  // namespace rehome
