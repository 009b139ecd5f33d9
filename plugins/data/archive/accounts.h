// Users and groups, between their numbers and their names on this box.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "plugins/data/archive/entry.h"
#include "sdk/cpp/base/error.h"

namespace rehome::archiving {

// Asks the system once for each.
class AccountCache {
 public:
  enum class Table { users, groups };
  explicit AccountCache(Table table) : table_(table) {}

  Result<Owner> with_id(uint32_t id);
  Result<std::optional<uint32_t>> id_of(const std::string& name);
  const std::map<std::string, std::optional<uint32_t>>& asked_for() const { return ids_; }

 private:
  Table table_;
  std::map<uint32_t, std::string> names_;
  std::map<std::string, std::optional<uint32_t>> ids_;
};

}  // namespace rehome::archiving
