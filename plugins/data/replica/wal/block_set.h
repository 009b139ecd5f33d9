// Blocks, the unit in which images are hashed and sent, and sets of them. The follower reports changes to the
// agent as a BlockSet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

namespace rehome::replica {

// This is SQLite's usual page size. It is the same for every database, so that nothing depends on a header
// that may be damaged, or on a page size that may change.
constexpr size_t block_size = 4096;

constexpr int64_t block_at(int64_t offset) { return offset / int64_t{block_size}; }
constexpr int64_t blocks_in(int64_t size) { return block_at(size + int64_t{block_size} - 1); }
constexpr int64_t start_of_block(int64_t block) { return block * int64_t{block_size}; }

// A range of bytes in an image.
struct Extent {
  int64_t offset = 0;
  int64_t size = 0;
};

// A set of an image's blocks. It takes at most about one byte of memory for each block of the image.
class BlockSet {
 public:
  // Adds every block that the range touches.
  void add(Extent extent);
  // Adds the block at `offset` and all later ones, however large the image is.
  void add_from(int64_t offset);
  void add(const BlockSet& other);

  // Returns the set's blocks within an image of that size, in order, as ranges of at most 1 MiB.
  std::vector<Extent> extents(int64_t image_size) const;

  // Convert to and from the form in FollowerReport::blocks. Unpacking an empty vector gives all blocks.
  std::vector<int64_t> pack() const;
  static BlockSet unpack(const std::vector<int64_t>& packed);

 private:
  std::map<int64_t, uint64_t> words_;  // Each word has one bit for each of 64 blocks.
  int64_t all_from_ = std::numeric_limits<int64_t>::max();
};

}  // namespace rehome::replica
