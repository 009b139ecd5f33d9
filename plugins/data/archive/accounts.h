// Looks up this box's users and groups by number or by name. A sender records the names of owners, and a
// receiver maps them back to numbers.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "plugins/data/archive/entry.h"
#include "sdk/cpp/base/error.h"

namespace rehome::archiving {

// Asks the system only once for each number or name. Not thread-safe.
class AccountCache {
 public:
  enum class Table { users, groups };
  explicit AccountCache(Table table) : table_(table) {}

  // The name in the result is empty if the number has none.
  Result<Owner> with_id(uint32_t id);
  // Returns nothing if the name is empty or unknown.
  Result<std::optional<uint32_t>> id_of(const std::string& name);
  // Every name that id_of() has looked up, with the result.
  const std::map<std::string, std::optional<uint32_t>>& asked_for() const { return ids_; }

 private:
  Table table_;
  std::map<uint32_t, std::string> names_;
  std::map<std::string, std::optional<uint32_t>> ids_;
};

}  // namespace rehome::archiving
