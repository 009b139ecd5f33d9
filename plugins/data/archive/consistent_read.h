// Proves that what was read is as of one moment, by reading it a second time. The first half is for one file
// of a running app, and is used by scan.cpp. Appending to the file does not disturb that proof. The second
// half is for the whole tree of a stopped app, and is used by send.cpp and copy.cpp.
#pragma once

#include <functional>

#include "plugins/data/archive/blocks.h"
#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/walk.h"

namespace rehome::archiving {

// A hash over the blocks that one read of a file returned.
class ReadHash {
 public:
  void add(const Block& block);
  // Reads the first `size` bytes again, and returns true if they are the same. Call it only once.
  Result<bool> matches(const Context& context, const File& file, int64_t size);

 private:
  Sha256 hash_;
};

// Copies a file of up to 16 MiB into memory, and retries until the copy is as of one moment. The result has
// the status of the original. Returns nothing if the file is too large or keeps changing. `between_reads` is
// called between the two reads of each attempt.
Result<std::optional<OpenFile>> consistent_copy(const Context& context, const File& file,
                                                const std::function<Status()>& between_reads);

// Returns a hash of the paths and metadata in the tree, without reading any content. Take it before a scan,
// which cannot notice a change to a path that it has not reached yet.
Result<Digest> hash_metadata(const Context& context, const WalkScope& scope);

// Walks the tree again. Waits with Code::conflict if it differs from the closed file list `scanned`, or lacks
// a database of `scope`. On success the list shows the tree as it was between the two walks, and with a
// `metadata_hash` also as it was before them. The mtimes of directories and databases are ignored, since
// opening a database may change them.
Status confirm_unchanged(const Context& context, const WalkScope& scope,
                         const std::optional<Digest>& metadata_hash, const FileListWriter& scanned);

}  // namespace rehome::archiving
