// Turns arbitrary bytes into text that is safe to store or print, for the core and the plugins.
#pragma once

#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome {

// Returns two lower-case hexadecimal digits for each byte.
std::string to_hex(std::string_view bytes);
// Accepts lower case only, so that bytes have one spelling. Fails with Code::invalid.
Result<std::string> from_hex(std::string_view hex);
bool is_utf8(std::string_view bytes);
// Replaces control characters, and bytes that are not UTF-8, with \xNN. The result is safe on a terminal and
// in a log line.
std::string escape_controls(std::string_view bytes);

}  // namespace rehome
