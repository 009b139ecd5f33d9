// Finds out before a move whether the target can keep a tree's owners, ACLs and extended attributes. The
// source's survey collects an example of each, and archive.check_permissions tries them on the target.
#pragma once

#include <set>
#include <vector>

#include "plugins/data/archive/entry.h"
#include "sdk/cpp/base/error.h"

namespace rehome::archiving {

// Collects the examples of one survey, at most 500. Not thread-safe.
class PermissionExamples {
 public:
  // Keeps the entry if it has an owner, a name in an ACL or a kind of attribute that no earlier one had.
  void consider(const Entry& entry);
  // Returns true if an entry with that status and no xattrs would add no example.
  bool has_like(const struct stat& status) const;
  // Moves the examples out, in the form of Survey::permissions.
  std::vector<std::string> take() { return std::move(lines_); }

 private:
  std::set<std::tuple<int64_t, int64_t, int64_t>> owners_;  // User, group, and the mode's bits that matter.
  std::set<std::string> traits_;
  std::vector<std::string> lines_;
};

// Returns true if an errno from chown or setxattr means that a retry will not help.
bool means_unsupported(int number);
// Returns the error for such a failed call. `what` names what could not be set, such as "owner".
Failure cannot_hold(int number, std::string_view what, std::string_view path);

}  // namespace rehome::archiving
