// A set of an image's blocks. It takes about a byte for each block of the image at the very most.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

namespace rehome::replica {

// The unit of hashing and of sending, and SQLite's usual page. It is the same for every database, so that
// nothing depends on a header that may be broken, or on a page size that may change.
constexpr size_t block_size = 4096;

constexpr int64_t block_at(int64_t offset) { return offset / int64_t{block_size}; }
constexpr int64_t blocks_in(int64_t size) { return block_at(size + int64_t{block_size} - 1); }
constexpr int64_t start_of_block(int64_t block) { return block * int64_t{block_size}; }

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
