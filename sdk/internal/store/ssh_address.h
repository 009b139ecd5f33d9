// Logins such as root@new.example.com:2222, and the URLs of stores that are served over SSH. store-ssh and
// the commands that set up other machines use them.
#pragma once

#include "sdk/cpp/base/error.h"

namespace rehome {

// Its parts have been checked, so ssh cannot take one for an option.
struct SshLogin {
  // Parses [USER@]HOST[:PORT], where an IPv6 address is in brackets. Fails with Code::invalid.
  static Result<SshLogin> parse(std::string_view written);
  std::string str() const;
  // Returns the last arguments of ssh before the remote command.
  std::vector<std::string> arguments() const;

  std::string user;  // Empty leaves it to ssh's own config, as a port of 0 does.
  std::string host;
  int64_t port = 0;
};

constexpr std::string_view ssh_scheme = "ssh://";

struct SshStoreUrl {
  // Parses ssh://LOGIN/PATH. The error never quotes the URL.
  static Result<SshStoreUrl> parse(std::string_view url);
  std::string str() const { return text("{}{}{}", ssh_scheme, login, path); }

  SshLogin login;
  Path path;  // Absolute, with no trailing slash.
};

// Returns the path with no `.`, `..` or trailing slash, so that two spellings of a store's directory are
// equal.
Path normal_directory(const Path& path);

}  // namespace rehome
