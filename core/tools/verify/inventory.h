// Lists a box's plugins for `rehome plugin list`.
#pragma once

#include "core/config/config.h"

namespace rehome::verify {

// One plugin, as `rehome plugin list --json` prints it.
struct Listed {
  std::string plugin;  // The name of its config entry, or else of the bundled library.
  Path library;
  bool bundled = false;
  std::string origin;  // FILE:LINE of its entry. Empty if it has none.
  std::string name;    // The name that the library declares.
  std::string version;
  std::optional<Digest> sha256;
  std::vector<std::string> provides;  // The hooks that the library has.
  std::vector<std::string> wired;     // The hooks that the config binds to it.
  std::vector<std::string> problems;
  REHOME_FIELDS(plugin, library, bundled, origin, name, version, sha256, provides, wired, problems)
};

// Returns the config's entries, and then each bundled library that none of them loads. No plugin is started,
// and each library is loaded only in a subprocess. The calling process must have only one thread.
std::vector<Listed> list_plugins(const Config& config);

}  // namespace rehome::verify
