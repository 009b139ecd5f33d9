// Who gets each entry of a tree on this box.
#pragma once

#include "plugins/archive/accounts.h"
#include "sdk/support/codec.h"
#include "sdk/support/digest.h"
#include "sdk/support/files.h"

namespace rehome::archiving {

struct OwnerNames {
  std::vector<std::string> users;
  std::vector<std::string> groups;
  REHOME_FIELDS(users, groups)
};

class Owners {
 public:
  struct Ids {
    uid_t uid = 0;
    gid_t gid = 0;
    bool operator==(const Ids&) const = default;
  };

  // Without a user, they go by name if this process is root. What is left belongs to this process.
  static Result<Owners> for_user(const std::string& user);

  // Refuses a program that would come to run as root. `top` is for the message.
  Result<Ids> of(const Entry& entry, const Path& top);
  // Of the answers so far. It differs if any name would now be given another number.
  Digest summary() const;
  // Those that the answers so far depended on.
  OwnerNames names() const;
  Status look_up(const OwnerNames& names);

 private:
  explicit Owners(Ids usual, bool by_name) : usual_(usual), by_name_(by_name) {}

  Ids usual_;
  bool by_name_;
  Accounts users_{Accounts::Table::users};
  Accounts groups_{Accounts::Table::groups};
};

}  // namespace rehome::archiving
