// The text at the start of an age v1 file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/error.h"

namespace rehome::age {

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
