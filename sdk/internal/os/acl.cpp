#include "sdk/internal/os/acl.h"

#include <endian.h>
#include <linux/posix_acl_xattr.h>

#include <algorithm>
#include <cstring>

namespace rehome {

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

}  // namespace rehome
