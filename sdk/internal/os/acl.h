// POSIX ACLs, as Linux stores them in an extended attribute.
#pragma once

#include <linux/posix_acl.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rehome {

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
