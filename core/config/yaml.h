// A YAML file as a plain tree that knows its lines.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sdk/internal/os/files.h"

namespace rehome::config {

// Aliases and merge keys are spelled out, and a map's keys are unique. A scalar is only text: whoever
// reads it says what it means, so `no` can be a country.
struct Node {
  enum class Kind { null, scalar, list, map };
  Kind kind = Kind::null;
  int line = 0;     // In a map, the key's.
  std::string key;  // In a map.
  std::string text;
  bool quoted = false;
  std::vector<Node> items;
};

// A file, and what is wrong with it.
struct Source {
  Path file;
  std::set<std::pair<int, std::string>> problems;  // By line; 0 stands for the whole file.
};

// Nothing when the file cannot be read or is not YAML.
std::optional<Node> parse_yaml(Source& source);

// Something that a user wrote, fit for a message.
std::string shown(std::string_view written);

}  // namespace rehome::config
