#include "sdk/internal/os/system_info.h"

#include <grp.h>
#include <netinet/in.h>
#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>

#include "sdk/internal/os/files.h"

namespace rehome {
namespace {

constexpr size_t entry_limit = size_t{1} << 20U;

User found_in(const passwd& entry) { return {entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir}; }
gid_t found_in(const group& entry) { return entry.gr_gid; }

// Calls a function such as getpwnam_r, with a buffer that grows until the entry fits.
template <class Key, class Entry>
auto look_up(int (*get)(Key, Entry*, char*, size_t, Entry**), Key key)
    -> Result<std::optional<decltype(found_in(Entry()))>> {
  for (std::vector<char> buffer(4096);; buffer.resize(buffer.size() * 2)) {
    Entry entry{};
    Entry* found = nullptr;
    const int number = get(key, &entry, buffer.data(), buffer.size(), &found);
    if (found) return found_in(entry);
    if (number == 0 || number == ENOENT || number == ESRCH) return std::nullopt;
    if (number != EINTR && (number != ERANGE || buffer.size() >= entry_limit)) {
      return os_error(number, "cannot look up the account", text("{}", key));
    }
  }
}

// Rejects the highest number, which chown and setresuid read as "leave unchanged".
std::optional<uid_t> as_number(std::string_view name) {
  uid_t uid = 0;
  const auto [end, error] = std::from_chars(name.begin(), name.end(), uid);
  if (error != std::errc() || end != name.end() || uid == static_cast<uid_t>(-1)) return std::nullopt;
  return uid;
}

Result<User> user_with(uid_t uid) {
  const User nameless{std::to_string(uid), uid, uid == ::geteuid() ? ::getegid() : uid, "/"};
  return TRY(look_up(::getpwuid_r, uid)).value_or(nameless);
}

Result<User> user_called(const std::string& name) {
  if (std::optional<User> user = TRY(look_up(::getpwnam_r, name.c_str()))) return *user;
  if (const std::optional<uid_t> uid = as_number(name)) return user_with(*uid);
  return failure(Code::not_found, "this box has no user {}; create that user, or name another", name);
}

Result<gid_t> group_called(const std::string& name) {
  if (const std::optional<gid_t> gid = TRY(look_up(::getgrnam_r, name.c_str()))) return *gid;
  if (const std::optional<gid_t> gid = as_number(name)) return *gid;
  return failure(Code::not_found, "this box has no group {}; create that group, or name another", name);
}

}  // namespace

Result<User> find_user(const std::string& name) {
  if (name.empty()) return user_with(::geteuid());
  const size_t colon = name.find(':');
  User user = TRY(user_called(name.substr(0, colon)));
  if (colon == std::string::npos) return user;
  user.gid = TRY(group_called(name.substr(colon + 1)));
  return user;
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

Result<std::string> boot_id() { return std::string(trim(TRY(read_file("/proc/sys/kernel/random/boot_id")))); }

bool is_port_taken(int64_t port) {
  const Fd trial(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(trial.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
  return ::bind(trial.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
         errno == EADDRINUSE;
}

}  // namespace rehome
