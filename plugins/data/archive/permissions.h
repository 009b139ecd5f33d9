// Finds out before a move whether the target can hold a tree's owners, ACLs and extended attributes. The
// source's survey collects an example of each, and archive.check_permissions tries them on the target.
#pragma once

#include <set>
#include <vector>

#include "plugins/data/archive/entry.h"
#include "sdk/cpp/base/error.h"

namespace rehome::archiving {

class PermissionExamples {
 public:
  // Keeps the entry if it has an owner, a name in an ACL or a kind of attribute that no earlier one had.
  void consider(const Entry& entry);
  // Whether an entry with that status and no xattrs would add nothing.
  bool has_like(const struct stat& status) const;
  // For Survey::permissions.
  std::vector<std::string> take() { return std::move(lines_); }

 private:
  std::set<std::tuple<int64_t, int64_t, int64_t>> owners_;  // User, group, and the mode's bits that matter.
  std::set<std::string> traits_;
  std::vector<std::string> lines_;
};

// Whether an errno from chown or setxattr means that trying again will not help.
bool means_unsupported(int number);
// The error for such a call. `what` is, for example, "owner".
Failure cannot_hold(int number, std::string_view what, std::string_view path);

}  // namespace rehome::archiving
