// The plugins that a box has. None is started, and none is loaded in the calling process, which must have
// only one thread.
#pragma once

#include "core/config/config.h"

namespace rehome::verify {

struct Listed {
  std::string plugin;  // Its entry's name, or else the bundled library's.
  Path library;
  bool bundled = false;
  std::string origin;  // Of its entry. Empty when it has none.
  std::string name;
  std::string version;
  std::optional<Digest> sha256;
  std::vector<std::string> provides;
  std::vector<std::string> wired;
  std::vector<std::string> problems;
  REHOME_FIELDS(plugin, library, bundled, origin, name, version, sha256, provides, wired, problems)
};

// The config's entries, and then each bundled library that none of them loads.
std::vector<Listed> list_plugins(const Config& config);

}  // namespace rehome::verify
