// What the plugin keeps between calls.
#pragma once

#include "plugins/features/builds/shelf.h"

namespace rehome::builds {

struct Workshop {
  Duration refresh_budget = 20s;
  Shelf shelf;
  std::mutex passing;     // Held through each of the installer's passes.
  HostName refreshed_to;  // Where the last full refresh stopped.
};

}  // namespace rehome::builds
