// An instance's settings: variables that are encrypted and authenticated in the store, and bound to the
// host and its incarnation. Those of another incarnation count as none.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

struct SettingsRequest {
  HostName host;
  Incarnation incarnation;
  REHOME_FIELDS(host, incarnation)
};

struct Settings {
  Variables variables;
  REHOME_FIELDS(variables)
};

struct ChangeSettingsRequest {
  HostName host;
  Incarnation incarnation;
  Variables set;
  std::vector<std::string> unset;
  REHOME_FIELDS(host, incarnation, set, unset)
};

struct RenderRequest {
  HostName host;
  Incarnation incarnation;
  Path file;
  // With a move, the box acknowledges the file's digest in the store for that move.
  std::optional<MoveId> move;
  // Whether a file that is there and differs may be replaced. If not, that is Code::conflict.
  bool replace = true;
  REHOME_FIELDS(host, incarnation, file, move, replace)
};

namespace hooks {

inline constexpr Hook<SettingsRequest, Settings> settings_read{"settings.read", trait::safety,
                                                               "Gives the instance's settings."};
inline constexpr Hook<ChangeSettingsRequest> settings_change{
    "settings.change", trait::safety | trait::effect, "Sets and unsets variables by compare-and-swap."};
inline constexpr Hook<RenderRequest> settings_render{
    "settings.render", trait::safety | trait::effect,
    "Makes the config file equal a fresh render, atomically, and acknowledges it; what is right is left "
    "untouched."};

}  // namespace hooks
}  // namespace rehome
