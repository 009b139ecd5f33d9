// Bech32 (BIP 173), in which age writes keys. The text has the letter case of its prefix.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rehome {

std::string to_base64(std::string_view bytes);
// Takes only the spelling that `to_base64` gives.
std::optional<std::string> from_base64(std::string_view written);

std::string to_bech32(std::string_view prefix, std::string_view bytes);
// Nothing unless the prefix, the letter case and the checksum are right.
std::optional<std::string> from_bech32(std::string_view prefix, std::string_view written);

}  // namespace rehome
