// The plugin's state. All of it only saves time.
#pragma once

#include "plugins/archive/outline.h"
#include "plugins/archive/recollection.h"

namespace rehome::archiving {

struct Memory {
  Recollections recollections;
  Outlines outlines;
};

}  // namespace rehome::archiving
