// Reads a file as it was at one moment, although a running app may be writing to it. The proof is a second
// read that finds the same bytes, so appending does not disturb it.
#pragma once

#include <functional>

#include "plugins/data/archive/blocks.h"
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
Result<std::optional<OpenFile>> steady_copy(const Context& context, const File& file,
                                            const std::function<Status()>& at_that_moment);

}  // namespace rehome::archiving
