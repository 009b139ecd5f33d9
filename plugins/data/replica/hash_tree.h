// An image's digest is the root of a SHA-256 tree over its blocks. The tree's shape depends only on the
// image's size, so a changed block changes one node on each level. TreeHasher computes a digest in one pass.
// HashTree keeps all nodes, so that TreeEditor can compute the next round's digest from the changed blocks
// alone. docs/formats-data.md defines the digest. None of the classes is thread-safe.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "plugins/data/replica/wal/block_set.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

constexpr size_t children_per_node = 64;

// Splits `bytes` into pieces of `piece_size` and returns their hashes, concatenated. The last piece may be
// shorter.
std::string hash_each(std::string_view bytes, size_t piece_size);
// `top` is the hash at the root of the tree, or empty for an empty image.
Digest image_digest(int64_t image_size, std::string_view top);

// Computes a digest from the block hashes in order. It keeps only the unfinished node of each level.
class TreeHasher {
 public:
  // `hashes` are those of the next blocks, concatenated.
  void add_blocks(std::string_view hashes);
  Digest finish(int64_t image_size);

 private:
  void add(size_t level, std::string_view hash);
  void close_node(size_t level);

  Sha256 hasher_;
  std::vector<std::string> levels_{1};
};

// All nodes of one image's tree. They are stored in a file that is never changed once written. Nodes that
// have changed since are kept in memory, as patches.
struct HashTree {
  // A level and an index within it. Level 0 holds the hashes of the blocks.
  using Node = std::pair<size_t, int64_t>;

  // Returns the number of nodes on each level of a tree over that many blocks.
  static std::vector<int64_t> widths(int64_t blocks);
  // Returns the bytes that such a tree takes in a file.
  static int64_t stored_size(int64_t blocks);

  // Returns the hashes of `count` blocks, concatenated, or of fewer if the image ends first.
  Result<std::string> leaves(int64_t first, int64_t count) const;
  // Returns the hashes of `count` consecutive nodes of one level, concatenated.
  Result<std::string> nodes(Node first, int64_t count) const;
  Result<Digest> digest() const;

  int64_t image_size = 0;
  // From `offset` on, the file holds a tree over `stored_blocks` blocks, level after level.
  std::shared_ptr<const File> file;
  int64_t offset = 0;
  int64_t stored_blocks = 0;
  std::map<Node, Digest> patches;
  // Set if the file belongs to another directory or holds only level 0. The next tree may not refer to such a
  // file, so TreeEditor writes it out in full.
  bool borrowed = false;
};

// The file that receives the trees which one round writes out in full. It is created when first needed.
class HashFile {
 public:
  // If `directory` is empty, the file is in memory.
  explicit HashFile(Path directory) : directory_(std::move(directory)) {}

  // Reserves room for the tree of an image of that size, and returns the tree, still unwritten.
  Result<HashTree> allocate(int64_t image_size);
  Status sync() const { return file_ ? file_->sync() : Status(); }

 private:
  Path directory_;
  std::shared_ptr<const File> file_;
  int64_t size_ = 0;
};

// Makes the tree of a new image from the tree of its base. The caller must set every block that differs or
// that the base lacks.
class TreeEditor {
 public:
  // `output` must outlive the editor.
  TreeEditor(HashTree base, int64_t image_size, HashFile& output);

  // Sets the hashes of consecutive blocks. `hashes` are concatenated.
  Status set(int64_t first_block, std::string_view hashes);
  // Recomputes the nodes above the changed blocks. Call it once. It does not sync `output`.
  Result<HashTree> finish();

 private:
  bool should_rewrite() const;
  Status rewrite();
  Status patch_parents();
  Status write_parents() const;

  HashTree tree_;
  HashFile& output_;
  int64_t blocks_;
  int64_t known_blocks_;
  std::set<int64_t> changed_;
  bool rewritten_ = false;
};

}  // namespace rehome::replica
