// What callers name: a store by its URL, and objects by their keys.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sdk/internal/os/files.h"

namespace rehome::store_dir {

// The folders that lead from the root to a place.
using Folders = std::vector<std::string>;

// A key that cannot leave the root, or name any of the store's own files.
struct ObjectKey {
  std::string whole;
  Folders folders;
  std::string name;
};

// The path of a file:// URL, exactly as written. An error never quotes the URL, which may hold credentials.
Result<Path> root_of(std::string_view url);

Result<ObjectKey> parse_key(std::string_view key);
Result<Folders> parse_prefix(std::string_view prefix);

}  // namespace rehome::store_dir
