// The plugin's state. A restart loses it, which costs only time.
#pragma once

#include "plugins/data/archive/outline.h"
#include "plugins/data/archive/recognizer.h"
#include "plugins/data/archive/recollection.h"

namespace rehome::archiving {

struct Memory {
  Recollections recollections;
  Outlines outlines;
  HeaderlessDatabases headerless;
};

}  // namespace rehome::archiving
