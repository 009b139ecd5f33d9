// Telling the `read_ahead` hook what this pass is about to read.
#pragma once

#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

inline void read_ahead(Context& context, std::vector<ObjectAddress> objects) {
  static_cast<void>(context.call_if_wired(hooks::read_ahead, {std::move(objects)}));
}

}  // namespace rehome
