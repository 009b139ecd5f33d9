// Who gets each entry of a tree on this box.
#pragma once

#include <set>

#include "plugins/data/archive/accounts.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/internal/os/users.h"

namespace rehome::archiving {

struct OwnerNames {
  std::vector<std::string> users;
  std::vector<std::string> groups;
  REHOME_FIELDS(users, groups)
};

// Applies the rule in docs/apps.md, under "Owners and permissions".
class OwnerMapper {
 public:
  struct Ids {
    uid_t uid = 0;
    gid_t gid = 0;
    bool operator==(const Ids&) const = default;
  };

  // What an entry is given on this box.
  struct Mapped {
    Ids ids;
    Xattrs xattrs;  // With this box's numbers in its ACLs.
  };

  // `user` is the app's, or empty. With `best_effort`, what cannot be given is noted in `left_out`.
  static Result<OwnerMapper> for_user(const std::string& user, bool best_effort = false);

  // Fails rather than open the entry to an account that had no access to it. `top` is for the message.
  Result<Mapped> of(const Entry& entry, const Path& top);
  // Returns the error, unless `best_effort` lets the caller go on without what it could not set.
  Status leave_out(const Entry& entry, Error error);
  const std::vector<Note>& left_out() const { return left_out_; }
  // A sentence for each owner so far whose name or number is not what it was.
  const std::set<std::string>& changes() const { return changes_; }

  // Of the answers so far. It differs if any name would now be given another number.
  Digest summary() const;
  // Those that the answers so far depended on.
  OwnerNames names() const;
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
  bool takes_all_;     // Whether `usual_` becomes the owner of every entry.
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
