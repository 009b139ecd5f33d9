// What every store takes for a key.
#pragma once

#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome {

bool is_key_segment(std::string_view segment);
bool is_key(std::string_view key);

// Both fail with Code::invalid.
Status check_key(std::string_view key);
Status check_prefix(std::string_view prefix);

}  // namespace rehome
