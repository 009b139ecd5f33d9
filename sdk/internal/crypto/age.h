// The age v1 file format (https://age-encryption.org/v1), with X25519 recipients. Keys are raw bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/error.h"

namespace rehome::age {

// `public_key` must be one that `x25519_public_key` gave.
std::string encrypt(std::string_view public_key, std::string_view plaintext);
// All of the plaintext, or Code::corrupt. The file may have other recipients too, of any type.
Result<std::string> decrypt(std::string_view secret, std::string_view file);

// A file's key, wrapped for one recipient. The first argument is its type.
struct Stanza {
  std::vector<std::string> arguments;
  std::string body;
};

struct Header {
  std::vector<Stanza> stanzas;
  std::string mac;
  // Both lie in the parsed file: what the MAC covers, and all that follows the header.
  std::string_view covered;
  std::string_view payload;
};

// The part of a header that its MAC covers, and the part that follows from the MAC.
std::string begin_header(const std::vector<Stanza>& stanzas);
std::string end_header(std::string_view mac);

// Takes only the one spelling that the format allows, and looks at no more than 64 KiB.
Result<Header> parse_header(std::string_view file);
Failure damaged_header();

}  // namespace rehome::age
