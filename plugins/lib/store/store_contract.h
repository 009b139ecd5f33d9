// The syntax of keys, which all store plugins check.
#pragma once

#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome {

// A segment is 1 to 255 letters, digits, '-', '_' and '.', and does not begin with '.'.
bool is_key_segment(std::string_view segment);
// A key is segments joined by '/', and has at most 1,024 bytes.
bool is_key(std::string_view key);

// Both fail with Code::invalid. A prefix is either empty, or a key followed by '/'.
Status check_key(std::string_view key);
Status check_prefix(std::string_view prefix);

}  // namespace rehome
