// Turns the arguments of `rehome plugin verify` into the library to verify and the config to give it.
#pragma once

#include "core/config/config.h"

namespace rehome::verify {

// The plugin to verify.
struct Subject {
  Path library;
  std::string name = "verify";  // The name of its entry under `plugins:`.
  PluginEntry entry;            // Only the entry's config is used. That is null if none was given.
  // These two are all that the plugin learns from a real box's config.
  std::string box = "verify";
  std::string region = "home";
};

// `library` is a path, a bundled name, or the name of an entry in `file`. `file` is a box's config, or a file
// with only the plugin's config, or empty. If `library` names an entry, its pin is checked. Nothing is
// loaded.
tl::expected<Subject, Problems> find_subject(const std::string& library, const Path& file);

// The largest library that is read into memory to be hashed or parsed.
constexpr size_t largest_library = size_t{1} << 30U;

}  // namespace rehome::verify
