// The settings hooks. An instance's settings are the variables that an operator sets with `rehome setting`.
// They are kept in the control store, encrypted and authenticated, and each box renders them to the
// instance's config file.
//
// Settings are bound to a host and its incarnation; those of another incarnation count as none. Every call
// needs the store, and waits while it cannot be reached. Settings that are forged or were made with another
// key fail with Code::corrupt.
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
  Variables set;  // Applied after `unset`.
  std::vector<std::string> unset;
  REHOME_FIELDS(host, incarnation, set, unset)
};

struct RenderRequest {
  HostName host;
  Incarnation incarnation;
  Path file;  // An absolute path. The caller must not render the same file twice at once.
  // If set, the box also stores a keyed digest of the file, as its acknowledgement for that move.
  std::optional<MoveId> move;
  // Whether an existing file that differs may be replaced. If not, such a file fails the call with
  // Code::conflict.
  bool replace = true;
  REHOME_FIELDS(host, incarnation, file, move, replace)
};

namespace hooks {

inline constexpr Hook<SettingsRequest, Settings> settings_read{
    "settings.read", trait::safety,
    "Returns the instance's settings, which are empty if none were ever set."};

// The change is durable on ok, and concurrent changes do not overwrite each other. A running app is not
// affected.
inline constexpr Hook<ChangeSettingsRequest> settings_change{
    "settings.change", trait::safety | trait::effect,
    "Sets and unsets variables in one compare-and-swap. Fails with invalid for a bad name, or a value that "
    "is too large or has a NUL byte."};

// Fails with Code::corrupt rather than empty a file whose settings the store has lost, since that file may be
// their last copy.
inline constexpr Hook<RenderRequest> settings_render{
    "settings.render", trait::safety | trait::effect,
    "Writes the settings to the config file, atomically and durably, unless it has that content already. "
    "With a move, it also acknowledges the file in the store."};

}  // namespace hooks
}  // namespace rehome
