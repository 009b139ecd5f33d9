// An image's digest: a SHA-256 tree over its blocks, whose shape depends on the image's size alone. One who
// keeps the nodes can account for a changed block by hashing one node on each level.
#pragma once

#include <string>
#include <vector>

#include "sdk/cpp/base/digest.h"

namespace rehome::replica {

// The unit of hashing and of sending, and SQLite's usual page. It is the same for every database, so that
// nothing depends on a header that may be broken, or on a page size that may change.
constexpr size_t block_size = 4096;
constexpr size_t children_per_node = 64;

constexpr int64_t block_at(int64_t offset) { return offset / int64_t{block_size}; }
constexpr int64_t blocks_in(int64_t size) { return block_at(size + int64_t{block_size} - 1); }
constexpr int64_t start_of_block(int64_t block) { return block * int64_t{block_size}; }

// The hash of each piece of that size, end to end. The last piece may be shorter.
std::string hash_each(std::string_view bytes, size_t piece_size);
// `top` is the tree's one highest node, or empty for an empty image.
Digest image_digest(int64_t image_size, std::string_view top);

// Keeps only the unfinished node of each level.
class TreeHasher {
 public:
  // The hashes of the next blocks, end to end.
  void add_blocks(std::string_view hashes);
  Digest finish(int64_t image_size);

 private:
  void add(size_t level, std::string_view hash);
  void close_node(size_t level);

  Sha256 hasher_;
  std::vector<std::string> levels_{1};
};

}  // namespace rehome::replica
