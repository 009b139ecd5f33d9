// Decides which user and group each entry gets on this box, and translates the ids in its ACLs. It implements
// the rule in docs/apps.md under "Owners and permissions", for assembling, patching and
// archive.check_permissions.
#pragma once

#include <set>

#include "plugins/data/archive/accounts.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/internal/os/system_info.h"

namespace rehome::archiving {

struct OwnerNames {
  std::vector<std::string> users;
  std::vector<std::string> groups;
  REHOME_FIELDS(users, groups)
};

// Maps the owners of one tree, and remembers its answers. Not thread-safe.
class OwnerMapper {
 public:
  struct Ids {
    uid_t uid = 0;
    gid_t gid = 0;
    bool operator==(const Ids&) const = default;
  };

  // The owner and the xattrs that an entry gets on this box.
  struct Mapped {
    Ids ids;
    Xattrs xattrs;  // With this box's numbers in its ACLs.
  };

  // `user` is the app's user, or empty. With `best_effort`, an owner or ACL that cannot be mapped is noted in
  // left_out() and is not an error.
  static Result<OwnerMapper> for_user(const std::string& user, bool best_effort = false);

  // Fails with Code::invalid if the mapping would open the entry to an account that had no access to it.
  // `top` is for the message.
  Result<Mapped> of(const Entry& entry, const Path& top);
  // Reports that something could not be set on the entry. With `best_effort`, a permanent error becomes a
  // note. Any other error is returned.
  Status leave_out(const Entry& entry, Error error);
  const std::vector<Note>& left_out() const { return left_out_; }
  // One sentence for each owner so far whose name or number differs on this box.
  const std::set<std::string>& changes() const { return changes_; }

  // Returns a digest of the lookups so far. It differs from an earlier one if any name now has another
  // number.
  Digest summary() const;
  // Returns the names that have been looked up so far.
  OwnerNames names() const;
  // Looks up those names, so that summary() covers them without a visit to their entries.
  Status look_up(const OwnerNames& names);

 private:
  OwnerMapper(User default_user, bool takes_all, bool best_effort)
      : default_user_(std::move(default_user)), takes_all_(takes_all), best_effort_(best_effort) {}

  Result<uint32_t> number_for(const Owner& owner, AccountCache::Table table, const Entry& entry,
                              const Path& top);
  Result<uid_t> user_of(const Entry& entry, const Path& top);
  Result<gid_t> group_of(const Entry& entry, const Path& top);
  Result<Xattrs> xattrs_of(const Entry& entry, const Path& top);

  User default_user_;  // The app's user, or else this process's.
  bool takes_all_;     // Whether `default_user_` becomes the owner of every entry.
  bool best_effort_;
  AccountCache users_{AccountCache::Table::users};
  AccountCache groups_{AccountCache::Table::groups};
  // The answers of `number_for`, by table, old number and old name.
  std::map<std::tuple<AccountCache::Table, int64_t, std::string>, uint32_t> numbers_;
  std::set<int64_t> replaced_users_;
  std::vector<Note> left_out_;
  std::set<std::string> changes_;
};

}  // namespace rehome::archiving
