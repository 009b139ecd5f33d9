// Reads and writes env files, which are files of NAME=VALUE lines. A shell, systemd and the dotenv libraries
// each read such a file differently, so every instance's env file has a format. docs/apps.md has the rules of
// each.
//
// Nothing in a file is ever run, and only variables that the same file set earlier are expanded. A line that
// could be misread, such as one with `$(...)` or an unset variable, is refused with Code::invalid. Errors and
// warnings give the file's name and a line number, but never a value.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/error.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// Returns whether a shell accepts the name: letters, digits and '_', not beginning with a digit.
bool is_variable_name(std::string_view name);

// Reads a file in the shell's format. `file_name` is used only in messages.
Result<Variables> parse_env_file(std::string_view content, std::string_view file_name);
// Returns a file that both parse_env_file() and a shell read back as `variables`. The same variables always
// give the same bytes. Each name must pass is_variable_name().
std::string render_env_file(const Variables& variables);
// Returns `word` in single quotes, so that a POSIX shell reads it as one word with no expansion.
std::string shell_word(const std::string& word);

REHOME_ENUM(EnvFormat, shell, systemd, dotenv)

struct EnvFile {
  EnvFormat format = EnvFormat::shell;
  Variables variables;
  // About lines that set nothing, or on which the readers of this format disagree.
  std::vector<std::string> warnings;
};

// Reads a file in the given format.
Result<EnvFile> read_env_file(std::string_view content, std::string_view file_name, EnvFormat format);
// Reads a file whose format is not known. Fails unless it means the same in every format that can read it. Of
// those formats it prefers shell, then dotenv, then systemd.
Result<EnvFile> detect_env_format(std::string_view content, std::string_view file_name);

// Returns the path of the file beside `env_file` that holds the name of its format.
Path format_file_of(const Path& env_file);
// Returns nullopt if `format_file` is absent, which means shell.
Result<std::optional<EnvFormat>> load_env_format(const Path& format_file);

}  // namespace rehome
