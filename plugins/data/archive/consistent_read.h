// Proving that a tree held still while it was scanned.
#pragma once

#include <functional>

#include "plugins/data/archive/blocks.h"
#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/walk.h"

namespace rehome::archiving {

// A hash of the blocks of one read.
class ReadHash {
 public:
  void add(const Block& block);
  // Reads the first `size` bytes again, and says whether the file still has them. Call it once.
  Result<bool> matches(const Context& context, const File& file, int64_t size);

 private:
  Sha256 hash_;
};

// Copies a small file into memory, and retries until the copy is as of one moment. The result has the
// original's status. Nothing if the file is too large or too busy. `at_that_moment` runs between the two
// reads of each try.
Result<std::optional<OpenFile>> consistent_copy(const Context& context, const File& file,
                                                const std::function<Status()>& between_reads);

// Taken before the scan, which cannot itself notice a change ahead of it. It reads no content.
Result<Digest> hash_metadata(const Context& context, const WalkScope& scope);

// Walks it again, and waits if it differs from the ledger that the scan wrote, or lacks a listed database.
// Otherwise the ledger shows the tree as it was between the two walks; with a glance, also as it was before
// them. The mtimes of directories and databases do not count: opening a database may change them.
Status confirm_unchanged(const Context& context, const WalkScope& scope,
                         const std::optional<Digest>& metadata_hash, const FileListWriter& scanned);

}  // namespace rehome::archiving
