#include "sdk/internal/env/env_file.h"

#include "sdk/internal/env/env_formats.h"
#include "sdk/internal/env/env_scanner.h"

namespace rehome {

bool is_variable_name(std::string_view name) { return !name.empty() && env::leading_name(name) == name; }

Result<Variables> parse_env_file(std::string_view content, std::string_view file_name) {
  return TRY(read_env_file(content, file_name, EnvFormat::shell)).variables;
}

std::string render_env_file(const Variables& variables) {
  std::string rendered;
  for (const auto& [name, value] : variables) {
    // Quotes between CR and LF keep the pair from being read as a line end.
    rendered += text("{}='{}'\n", name, replace_all(replace_all(value, "'", "'\\''"), "\r\n", "\r''\n"));
  }
  return rendered;
}

}  // namespace rehome
