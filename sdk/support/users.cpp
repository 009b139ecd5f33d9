#include "sdk/support/users.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>

namespace rehome {
namespace {

constexpr size_t entry_limit = size_t{1} << 20U;

// `get` is getpwnam_r or getpwuid_r.
template <class Get, class Key>
Result<std::optional<User>> look_up(Get get, Key key) {
  for (std::vector<char> buffer(4096);; buffer.resize(buffer.size() * 2)) {
    passwd entry{};
    passwd* found = nullptr;
    const int number = get(key, &entry, buffer.data(), buffer.size(), &found);
    if (found) return User{entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir};
    if (number == 0 || number == ENOENT || number == ESRCH) return std::nullopt;
    if (number != EINTR && (number != ERANGE || buffer.size() >= entry_limit)) {
      return os_error(number, "cannot look up the user", text("{}", key));
    }
  }
}

std::optional<uid_t> as_number(std::string_view name) {
  uid_t uid = 0;
  const auto [end, error] = std::from_chars(name.begin(), name.end(), uid);
  if (error != std::errc() || end != name.end()) return std::nullopt;
  return uid;
}

}  // namespace

Result<User> find_user(const std::string& name) {
  const std::optional<uid_t> uid = name.empty() ? ::geteuid() : as_number(name);
  std::optional<User> user;
  if (!name.empty()) user = TRY(look_up(::getpwnam_r, name.c_str()));
  if (!user && uid) user = TRY(look_up(::getpwuid_r, *uid));
  if (user) return *user;
  // Containers often run under a number that has no account.
  if (uid == ::geteuid()) return User{std::to_string(*uid), *uid, ::getegid(), "/"};
  return failure(Code::not_found, "this box has no user {}; create that user, or name another", name);
}

std::vector<gid_t> groups_of(const User& user) {
  std::vector<gid_t> groups;
  int count = 32;
  do {
    groups.resize(static_cast<size_t>(count));
  } while (::getgrouplist(user.name.c_str(), user.gid, groups.data(), &count) < 0);
  groups.resize(static_cast<size_t>(count));
  return groups;
}

}  // namespace rehome
