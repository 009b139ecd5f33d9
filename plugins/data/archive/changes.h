// The interface through which the difference between two trees is passed, as steps that turn one into the
// other. scan() and SegmentUnpacker produce the steps. SegmentPacker stores them, and TreeBuilder and
// patch.cpp apply them.
#pragma once

#include <string>

#include "plugins/data/archive/blocks.h"
#include "plugins/data/archive/entry.h"

namespace rehome::archiving {

// The producer names each path at most once, in walk order, and from one thread. Repeating all the steps
// after an interruption gives the same result.
class ChangeSink {
 public:
  ChangeSink() = default;
  ChangeSink(const ChangeSink&) = delete;
  ChangeSink& operator=(const ChangeSink&) = delete;
  virtual ~ChangeSink() = default;

  // Removes the path and everything below it.
  virtual Status remove(const std::string& path) = 0;
  // Replaces whatever is at the path, except that a directory which stays a directory keeps its contents. A
  // file starts as one hole of its full size.
  virtual Status put(const Entry& entry) = 0;
  // Updates an existing file, which keeps its content up to its new size.
  virtual Status patch(const Entry& entry) = 0;
  // These write data to, or make a hole in, the file of the last put() or patch(). Their ranges never
  // overlap.
  virtual Status write(int64_t offset, std::string_view bytes) = 0;
  virtual Status punch(const Extent& hole) = 0;
};

}  // namespace rehome::archiving
