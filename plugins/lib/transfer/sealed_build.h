// The build, as a seal or a return seal states it.
#pragma once

#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/types/seal.h"

namespace rehome {

inline Status note_build(Context& context, const PlacedInstance& placed, Seal& seal) {
  CarriedBuild carried;
  if (placed.instance.app.builds) {
    carried = TRY(context.call(hooks::builds_carry, placed));
    seal.build = carried.build ? carried.build->version.str() : "";
  } else {
    seal.build = TRY(context.call(hooks::runtime_version, {placed.instance})).build;
  }
  seal.build_state = carried.state;
  seal.published_build = carried.build;
  return {};
}

}  // namespace rehome
