// Files of NAME=VALUE lines, read as a shell user expects.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome {

bool is_variable_name(std::string_view name);

// Only earlier variables of the same file expand, and nothing is run. What could be misread, such as `$(...)`
// or an unset variable, is refused: docs/apps.md has the syntax.
// An error gives `file_name` and a line, and never a value.
Result<Variables> parse_env_file(std::string_view content, std::string_view file_name);
// The same variables always give the same bytes, which `parse_env_file` and a shell both read back.
std::string render_env_file(const Variables& variables);

}  // namespace rehome
