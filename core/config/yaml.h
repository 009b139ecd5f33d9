// Parses a YAML file into a plain tree that keeps line numbers. Setting (setting.h) reads typed values from
// it.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sdk/internal/os/files.h"

namespace rehome::config {

// One YAML value. Aliases and merge keys have been expanded, and a map's keys are unique. A scalar is kept as
// text and its reader decides the type, so `no` can be a country code.
struct Node {
  enum class Kind { null, scalar, list, map };
  Kind kind = Kind::null;
  int line = 0;      // For a value in a map, the line of its key.
  std::string key;   // Set for a value in a map.
  std::string text;  // A scalar's text.
  bool quoted = false;
  std::vector<Node> items;  // A list's items, or a map's values.
};

// A file that is being read, and the problems found in it so far.
struct Source {
  Path file;
  std::set<std::pair<int, std::string>> problems;  // Line and message. Line 0 stands for the whole file.
};

// Reads and parses `source.file`, and adds its problems to `source`. Returns nothing if the file cannot be
// read, is too large or is not YAML. After a lesser problem, such as a duplicate key, it still returns the
// tree.
std::optional<Node> parse_yaml(Source& source);

// Prepares a user's text for a message: it is cut to 80 bytes and quoted, and control characters are escaped.
std::string shown(std::string_view written);

}  // namespace rehome::config
