#include "plugins/data/archive/accounts.h"

#include <grp.h>
#include <pwd.h>

#include <cerrno>
#include <vector>

namespace rehome::archiving {
namespace {

Owner owner_in(const passwd& row) { return {row.pw_uid, row.pw_name}; }
Owner owner_in(const group& row) { return {row.gr_gid, row.gr_name}; }

template <class Key, class Row>
Result<std::optional<Owner>> look_up(int (*get)(Key, Row*, char*, size_t, Row**), Key key) {
  for (std::vector<char> space(4096);; space.resize(2 * space.size())) {
    Row row{};
    Row* found = nullptr;
    const int number = get(key, &row, space.data(), space.size(), &found);
    if (found) return owner_in(row);
    if (number == 0 || number == ENOENT || number == ESRCH) return std::nullopt;
    if (number != ERANGE) return os_error(number, "cannot look up", "a user or a group");
  }
}

}  // namespace

Result<Owner> AccountCache::with_id(uint32_t id) {
  if (!names_.contains(id)) {
    const auto owner = TRY(table_ == Table::users ? look_up(::getpwuid_r, id) : look_up(::getgrgid_r, id));
    names_[id] = owner ? owner->name : "";
  }
  return Owner{id, names_[id]};
}

Result<std::optional<uint32_t>> AccountCache::id_of(const std::string& name) {
  if (name.empty()) return std::nullopt;
  if (!ids_.contains(name)) {
    const char* key = name.c_str();
    const auto owner = TRY(table_ == Table::users ? look_up(::getpwnam_r, key) : look_up(::getgrnam_r, key));
    ids_[name] = owner ? std::optional(static_cast<uint32_t>(owner->id)) : std::nullopt;
  }
  return ids_[name];
}

}  // namespace rehome::archiving
