// The two text encodings of the age format: Base64 for its header, and Bech32 (BIP 173) for keys. The format
// allows exactly one spelling of any bytes, so the decoders reject all others. OpenSSL's Base64 decoder is
// not that strict.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rehome {

// Uses the standard alphabet, and no padding.
std::string to_base64(std::string_view bytes);
// Returns nullopt unless `written` is exactly what to_base64() gives for some bytes.
std::optional<std::string> from_base64(std::string_view written);

// The result has the letter case of `prefix`.
std::string to_bech32(std::string_view prefix, std::string_view bytes);
// Returns nullopt unless the prefix, the letter case and the checksum are right.
std::optional<std::string> from_bech32(std::string_view prefix, std::string_view written);

}  // namespace rehome
