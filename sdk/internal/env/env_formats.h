// The syntaxes in which env files are written, and how to tell which one a file has. docs/apps.md has the
// rules. A message gives the file's name and a line, and never a value.
#pragma once

#include <optional>
#include <vector>

#include "sdk/internal/env/env_file.h"
#include "sdk/internal/os/files.h"

namespace rehome {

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
