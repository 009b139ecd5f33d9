// The difference between two trees, as the steps that turn one into the other.
#pragma once

#include <string>

#include "plugins/data/archive/blocks.h"
#include "plugins/data/archive/entry.h"

namespace rehome::archiving {

// Paths come once each, in the order of a walk. Taking all the steps again, after any part of them, has
// the same result.
class ChangeSink {
 public:
  ChangeSink() = default;
  ChangeSink(const ChangeSink&) = delete;
  ChangeSink& operator=(const ChangeSink&) = delete;
  virtual ~ChangeSink() = default;

  // With all that is below it.
  virtual Status remove(const std::string& path) = 0;
  // Replaces what is there, but a directory that stays one keeps what it holds. A file begins as one hole.
  virtual Status put(const Entry& entry) = 0;
  // A file that keeps its content, up to its new size.
  virtual Status patch(const Entry& entry) = 0;
  // Both are for the latest file, and never overlap.
  virtual Status write(int64_t offset, std::string_view bytes) = 0;
  virtual Status punch(const Extent& hole) = 0;
};

}  // namespace rehome::archiving
