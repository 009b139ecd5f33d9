// This box's user accounts.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "sdk/support/files.h"

namespace rehome {

struct User {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  Path home;
};

// By name or number; "" is whoever runs this process. Code::not_found when there is no such user.
Result<User> find_user(const std::string& name);
// The primary group and the supplementary ones.
std::vector<gid_t> groups_of(const User& user);

}  // namespace rehome
