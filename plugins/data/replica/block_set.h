// A set of an image's blocks. It takes about a byte for each block of the image at the very most.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <vector>

namespace rehome::replica {

// Bytes of an image.
struct Extent {
  int64_t offset = 0;
  int64_t size = 0;
};

class BlockSet {
 public:
  // Each adds the blocks that those bytes touch.
  void add(Extent extent);
  void add_from(int64_t offset);
  void add(const BlockSet& other);

  // The set's part of an image of that size, in order, in pieces of at most 1 MiB.
  std::vector<Extent> extents(int64_t image_size) const;

  std::vector<int64_t> pack() const;
  static BlockSet unpack(const std::vector<int64_t>& packed);

 private:
  std::map<int64_t, uint64_t> words_;  // A bit for each of 64 blocks.
  int64_t all_from_ = std::numeric_limits<int64_t>::max();
};

}  // namespace rehome::replica
