// The age v1 file format (https://age-encryption.org/v1), with X25519 recipients. Keys are raw bytes.
#pragma once

#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome::age {

// `public_key` must be one that `x25519_public_key` gave.
std::string encrypt(std::string_view public_key, std::string_view plaintext);
// All of the plaintext, or Code::corrupt. The file may have other recipients too, of any type.
Result<std::string> decrypt(std::string_view secret, std::string_view file);

}  // namespace rehome::age
