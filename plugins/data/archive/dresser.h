// Giving the entries of a tree their owners, xattrs, modes and mtimes.
#pragma once

#include <vector>

#include "plugins/data/archive/owners.h"
#include "plugins/data/archive/tree.h"

namespace rehome::archiving {

// Takes entries in the order of a walk, each after the directories above it. A file that is as it should be
// is left alone, and so keeps its ctime.
class Dresser {
 public:
  Dresser(Tree& tree, Owners& owners) : tree_(tree), owners_(owners) {}

  Status take(const Entry& entry);
  Status finish();

 private:
  Status leave_directory();
  Status dress(const Entry& entry);
  // Both say whether they changed anything, which also changes the mode.
  Result<bool> set_owner(const Present& present, const Entry& entry, Owners::Ids ids);
  Result<bool> set_xattrs(const Place& place, const Entry& entry, Xattrs xattrs);

  Tree& tree_;
  Owners& owners_;
  std::vector<Entry> directories_;
};

}  // namespace rehome::archiving
