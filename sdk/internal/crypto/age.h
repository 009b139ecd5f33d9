// Encryption in the age v1 file format (https://age-encryption.org/v1) with X25519 recipients, so that the
// stock `age` tool can read what rehome stores. Keys here are raw bytes. Other code uses it through Key in
// key.h.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/error.h"

namespace rehome::age {

// `public_key` must have come from x25519_public_key().
std::string encrypt(std::string_view public_key, std::string_view plaintext);
// Returns the whole plaintext, or fails with Code::corrupt; it never returns a part. The file may have other
// recipients too, of any type.
Result<std::string> decrypt(std::string_view secret, std::string_view file);

// The rest is about the text header of an age file. It is declared here for tests and fuzzers.

// The file key, wrapped for one recipient. The first argument is the recipient's type.
struct Stanza {
  std::vector<std::string> arguments;
  std::string body;
};

struct Header {
  std::vector<Stanza> stanzas;
  std::string mac;
  std::string_view covered;  // The part of the parsed file that the MAC covers.
  std::string_view payload;  // The part of the parsed file that follows the header.
};

// Returns the part of a header that its MAC covers.
std::string begin_header(const std::vector<Stanza>& stanzas);
// Returns the rest of the header, which holds the MAC.
std::string end_header(std::string_view mac);

// Accepts only the one spelling that the format allows, and reads at most 64 KiB. The result points into
// `file`.
Result<Header> parse_header(std::string_view file);
// Returns the error for a header that breaks the format.
Failure damaged_header();

}  // namespace rehome::age
