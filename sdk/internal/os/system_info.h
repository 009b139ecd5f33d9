// Queries about the machine that rehome runs on: its user accounts, its current boot, and its TCP ports. All
// are thread-safe.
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

// Looks up USER or USER:GROUP, where each part is a name or a number. "" means the user that runs this
// process. A number needs no account, and its group then defaults to the same number. Fails with
// Code::not_found for a name that this box does not have.
Result<User> find_user(const std::string& name);
// Returns the user's primary group and supplementary groups.
std::vector<gid_t> groups_of(const User& user);

// Returns the kernel's random id of this boot, which changes at every reboot.
Result<std::string> boot_id();

// Returns whether another socket has the TCP port on 127.0.0.1 or on all addresses.
bool is_port_taken(int64_t port);

}  // namespace rehome
