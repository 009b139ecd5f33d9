// The last step in making a tree: all that a Builder leaves for later.
#pragma once

#include "plugins/archive/tree.h"
#include "sdk/model/context.h"
#include "sdk/model/hooks/data.h"

namespace rehome::archiving {

struct Completion {
  Path ledger;  // The tree's entries.
  std::vector<DatabaseFile> databases;
  std::string user;  // Empty: owners go by name.
};

// Makes the links, sets owners, xattrs, modes and mtimes, and syncs. It can be repeated. An entry that the
// tree lacks, or has as another type, is passed over: judging the tree is for its digest.
Status complete_tree(Context& context, Tree& tree, const Completion& completion);

}  // namespace rehome::archiving
