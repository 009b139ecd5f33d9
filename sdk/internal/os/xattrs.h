// The extended attributes that move with a file: those in the `user` namespace, POSIX ACLs and file
// capabilities. The archive copies them, and parking keeps them. No function here follows a final symlink.
#pragma once

#include <linux/posix_acl.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sdk/internal/os/files.h"

namespace rehome {

// Values by name.
using Xattrs = std::map<std::string, std::string>;
constexpr std::string_view xattr_namespace = "user.";
constexpr const char* access_acl_xattr = "system.posix_acl_access";
constexpr const char* default_acl_xattr = "system.posix_acl_default";
constexpr const char* capability_xattr = "security.capability";

inline bool is_acl_xattr(std::string_view name) {
  return name == access_acl_xattr || name == default_acl_xattr;
}
// Returns whether the attribute is an ACL or a capability.
inline bool grants_access(std::string_view name) { return is_acl_xattr(name) || name == capability_xattr; }

// Returns the file's attributes of those kinds, or an errno. A file system that does not support attributes
// has none.
tl::expected<Xattrs, int> read_xattrs(const Path& path);
// Makes the file's attributes of those kinds equal `wanted`, or returns an errno. The change is neither
// atomic nor synced.
tl::expected<void, int> replace_xattrs(const Path& path, const Xattrs& wanted);

// One entry of a POSIX ACL.
struct AclEntry {
  uint16_t tag = 0;          // ACL_USER, ACL_MASK and so on.
  uint16_t permissions = 0;  // As in a mode: 4 to read, 2 to write and 1 to execute.
  uint32_t id = 0;           // The uid or gid. Only for ACL_USER and ACL_GROUP.
};

// Parses the value of an ACL attribute. Returns nullopt if the bytes are not an ACL.
std::optional<std::vector<AclEntry>> parse_acl(std::string_view bytes);
// The reverse of parse_acl(). It sorts the entries into the order that the kernel expects.
std::string acl_bytes(std::vector<AclEntry> entries);

// Returns whether an unprivileged user in these groups has the `wanted` permissions (ACL_READ and so on) by
// the file's mode and ACL, as acl(5) defines it. The directories above the file are not considered.
bool allows_access(int64_t uid, const std::vector<int64_t>& groups, const Path& path, unsigned wanted);

}  // namespace rehome
