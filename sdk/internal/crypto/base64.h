// Base64 with the standard alphabet and no padding.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rehome {

std::string to_base64(std::string_view bytes);
// Takes only the spelling that `to_base64` gives.
std::optional<std::string> from_base64(std::string_view written);

}  // namespace rehome
