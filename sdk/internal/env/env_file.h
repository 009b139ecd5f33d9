// Files of NAME=VALUE lines, read as a shell user expects.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/error.h"
#include "sdk/internal/os/files.h"

namespace rehome {

bool is_variable_name(std::string_view name);

// Only earlier variables of the same file expand, and nothing is run. What could be misread, such as `$(...)`
// or an unset variable, is refused: docs/apps.md has the syntax.
// An error gives `file_name` and a line, and never a value.
Result<Variables> parse_env_file(std::string_view content, std::string_view file_name);
// The same variables always give the same bytes, which `parse_env_file` and a shell both read back.
std::string render_env_file(const Variables& variables);

REHOME_ENUM(EnvFormat, shell, systemd, dotenv)

struct EnvFile {
  EnvFormat format = EnvFormat::shell;
  Variables variables;
  // About lines that set nothing, or on which the readers of this format disagree.
  std::vector<std::string> warnings;
};

Result<EnvFile> read_env_file(std::string_view content, std::string_view file_name, EnvFormat format);
// Fails unless the file means the same in every format that can read it. Of those formats it chooses shell,
// or else dotenv.
Result<EnvFile> detect_env_format(std::string_view content, std::string_view file_name);

// The file beside `env_file` that holds the name of its format.
Path format_file_of(const Path& env_file);
// Nothing if `format_file` is absent.
Result<std::optional<EnvFormat>> load_env_format(const Path& format_file);

}  // namespace rehome
