// This box's user accounts.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "sdk/internal/os/files.h"

namespace rehome {

struct User {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  Path home;
};

// Takes USER or USER:GROUP, each a name or a number; "" is whoever runs this process. A number needs no
// account, and its group then defaults to the same number. Code::not_found for a name that this box lacks.
Result<User> find_user(const std::string& name);
// The primary group and the supplementary ones.
std::vector<gid_t> groups_of(const User& user);

Result<std::string> boot_id();

// Whether something has the port on 127.0.0.1, or on every address.
bool is_port_taken(int64_t port);

}  // namespace rehome
