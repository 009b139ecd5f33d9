#include "sdk/internal/os/xattrs.h"

#include <endian.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <ranges>

namespace rehome {
namespace {

// Reads a value through a call such as getxattr, which returns the value's size when given no buffer.
template <class Get>
tl::expected<std::string, int> fetch(Get get) {
  const ssize_t wanted = get(nullptr, 0);
  if (wanted < 0) return tl::unexpected(errno);
  if (wanted == 0) return {};
  // Allow for the largest possible value, since it may have grown after the first call.
  std::string bytes(XATTR_SIZE_MAX, '\0');
  const ssize_t got = get(bytes.data(), bytes.size());
  if (got < 0) return tl::unexpected(errno);
  return bytes.substr(0, static_cast<size_t>(got));
}

}  // namespace

tl::expected<Xattrs, int> read_xattrs(const Path& path) {
  const auto names = fetch([&](char* into, size_t room) { return ::llistxattr(path.c_str(), into, room); });
  if (!names && names.error() == ENOTSUP) return {};
  if (!names) return tl::unexpected(names.error());
  Xattrs xattrs;
  for (const std::string_view listed : split(*names, '\0')) {
    if (!listed.starts_with(xattr_namespace) && !grants_access(listed)) continue;
    const std::string name(listed);
    auto value =
        fetch([&](char* into, size_t room) { return ::lgetxattr(path.c_str(), name.c_str(), into, room); });
    if (value || value.error() != ENODATA) xattrs[name] = TRY(std::move(value));
  }
  return xattrs;
}

tl::expected<void, int> replace_xattrs(const Path& path, const Xattrs& wanted) {
  // Remove the old values first, so that old and new never need space at the same time. An ACL is instead
  // replaced in one step, because without it the file's group would get everything that the ACL's mask
  // allows.
  Xattrs missing = wanted;
  for (const auto& [name, value] : TRY(read_xattrs(path))) {
    const auto found = wanted.find(name);
    if (found != wanted.end() && found->second == value) {
      missing.erase(name);
    } else if ((found == wanted.end() || !is_acl_xattr(name)) &&
               ::lremovexattr(path.c_str(), name.c_str()) != 0) {
      return tl::unexpected(errno);
    }
  }
  // Reverse order sets the `user` namespace first. That needs write permission, which an ACL may take away.
  for (const auto& [name, value] : missing | std::views::reverse) {
    if (::lsetxattr(path.c_str(), name.c_str(), value.data(), value.size(), 0) != 0)
      return tl::unexpected(errno);
  }
  return {};
}

std::optional<std::vector<AclEntry>> parse_acl(std::string_view bytes) {
  const std::string header = acl_bytes({});
  if (!bytes.starts_with(header)) return std::nullopt;
  std::vector<AclEntry> entries;
  posix_acl_xattr_entry stored{};
  for (bytes.remove_prefix(header.size()); bytes.size() >= sizeof stored;
       bytes.remove_prefix(sizeof stored)) {
    std::memcpy(&stored, bytes.data(), sizeof stored);
    entries.push_back({le16toh(stored.e_tag), le16toh(stored.e_perm), le32toh(stored.e_id)});
  }
  return bytes.empty() ? std::optional(entries) : std::nullopt;
}

std::string acl_bytes(std::vector<AclEntry> entries) {
  std::ranges::stable_sort(entries, {}, [](const AclEntry& each) { return std::pair(each.tag, each.id); });
  const posix_acl_xattr_header header{htole32(POSIX_ACL_XATTR_VERSION)};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  for (const AclEntry& entry : entries) {
    const posix_acl_xattr_entry stored{htole16(entry.tag), htole16(entry.permissions), htole32(entry.id)};
    bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
  }
  return bytes;
}

bool allows_access(int64_t uid, const std::vector<int64_t>& groups, const Path& path, unsigned wanted) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return false;
  const auto grants = [&](unsigned permissions) { return (permissions & wanted) == wanted; };
  if (uid == status.st_uid) return grants(status.st_mode >> 6U);
  // With an ACL, the mode's group bits are its mask.
  const unsigned mask = status.st_mode >> 3U;
  Xattrs xattrs = read_xattrs(S_ISDIR(status.st_mode) ? path / "." : path).value_or(Xattrs());
  const std::vector<AclEntry> acl =
      parse_acl(xattrs[access_acl_xattr]).value_or(std::vector{AclEntry{ACL_GROUP_OBJ, S_IRWXO}});
  bool is_in_a_group = false;
  for (const AclEntry& entry : acl) {
    if (entry.tag == ACL_USER && entry.id == uid) return grants(entry.permissions & mask);
    if (entry.tag != ACL_GROUP && entry.tag != ACL_GROUP_OBJ) continue;
    if (std::ranges::count(groups, entry.tag == ACL_GROUP ? entry.id : status.st_gid) == 0) continue;
    if (grants(entry.permissions & mask)) return true;
    is_in_a_group = true;
  }
  return !is_in_a_group && grants(status.st_mode);
}

}  // namespace rehome
