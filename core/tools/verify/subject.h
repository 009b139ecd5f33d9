// Which library is verified, and with what config.
#pragma once

#include "core/config/config.h"

namespace rehome::verify {

struct Subject {
  Path library;
  std::string name = "verify";  // Under `plugins:`.
  PluginEntry entry;            // Only its config counts, which is null when none was given.
  // Of a box's config, a plugin learns only these two.
  std::string box = "verify";
  std::string region = "home";
};

// `library` is a path, a bundled name, or the name of an entry in `file`. That is a box's config or only the
// plugin's, or else empty.
tl::expected<Subject, Problems> find_subject(const std::string& library, const Path& file);

constexpr size_t largest_library = size_t{1} << 30U;

}  // namespace rehome::verify
