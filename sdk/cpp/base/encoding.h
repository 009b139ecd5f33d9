// Bytes as text.
#pragma once

#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome {

std::string to_hex(std::string_view bytes);
// Takes lower case only, so that bytes have one spelling.
Result<std::string> from_hex(std::string_view hex);
bool is_utf8(std::string_view bytes);
// With control characters and bytes that are not UTF-8 as \xNN: safe on a terminal and in a log line.
std::string escape_controls(std::string_view bytes);

}  // namespace rehome
