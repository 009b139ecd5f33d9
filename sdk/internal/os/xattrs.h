// The extended attributes that move with a file: the `user` namespace, POSIX ACLs and file capabilities. A
// last symlink is not followed.
#pragma once

#include <linux/posix_acl.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sdk/internal/os/files.h"

namespace rehome {

using Xattrs = std::map<std::string, std::string>;
constexpr std::string_view xattr_namespace = "user.";
constexpr const char* access_acl_xattr = "system.posix_acl_access";
constexpr const char* default_acl_xattr = "system.posix_acl_default";
constexpr const char* capability_xattr = "security.capability";

inline bool is_acl_xattr(std::string_view name) {
  return name == access_acl_xattr || name == default_acl_xattr;
}
// An ACL or a capability.
inline bool grants_access(std::string_view name) { return is_acl_xattr(name) || name == capability_xattr; }

// The error of each is an errno. A file system without such attributes has none.
tl::expected<Xattrs, int> read_xattrs(const Path& path);
tl::expected<void, int> replace_xattrs(const Path& path, const Xattrs& wanted);

struct AclEntry {
  uint16_t tag = 0;          // ACL_USER, ACL_MASK and so on.
  uint16_t permissions = 0;  // As in a mode: 4, 2 and 1.
  uint32_t id = 0;           // Only for ACL_USER and ACL_GROUP.
};

// Nothing if the bytes are not an ACL.
std::optional<std::vector<AclEntry>> parse_acl(std::string_view bytes);
// Puts the entries in the order that the kernel expects.
std::string acl_bytes(std::vector<AclEntry> entries);

}  // namespace rehome
