// Finds out what a plugin's library exports and what it declares, without starting the plugin. Used by
// `rehome plugin verify` and `rehome plugin list`. The rules that the loader applies too are in
// core/host/description.h; this file adds the stricter ones that only a plugin's author needs.
#pragma once

#include "core/host/description.h"

namespace rehome::verify {

// Returns the symbols that a shared object exports, sorted, and without those that linkers add by themselves.
// It only parses the bytes and runs no code. Fails with Code::not_found if the section table was stripped.
Result<std::vector<std::string>> exported_symbols(std::string_view elf);

// What a library declares, as far as it could be read, and everything that is wrong with that.
struct Inspection {
  std::string name;
  std::string version;
  std::optional<std::string> config_schema;
  bool reentrant = false;
  bool wraps = false;
  bool has_service = false;
  std::vector<std::string> hooks;     // Its valid hooks, in the catalogue's order, and then any "*".
  std::vector<std::string> calls;     // The hooks that those need or can use.
  std::vector<std::string> problems;  // Each says what is wrong and how to fix it.
  REHOME_FIELDS(name, version, config_schema, reentrant, wraps, has_service, hooks, calls, problems)

  bool provides(std::string_view hook) const { return std::ranges::count(hooks, hook) > 0; }
};

// Loads the library in a subprocess that has `limit` to answer. A crash or a hang is reported as one of the
// problems. Fails only if the subprocess could not be run. The calling process must have only one thread.
Result<Inspection> inspect_in_subprocess(const Path& library, Duration limit);

// Loads the library into this process and returns its rehome_plugin, whose hooks are not checked. This runs
// the library's code, so call it only in a process that may crash.
OrDefect<const rehome_plugin*> load(const Path& library);

// Returns the hook's `needs`, followed by its `can_use`.
std::vector<std::string> hooks_called_by(const rehome_hook& hook);

}  // namespace rehome::verify
