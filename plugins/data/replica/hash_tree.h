// Every node of an image's digest tree, so that a changed block costs one node on each level. The nodes lie
// in a file that is never changed once written, under patches that are kept in memory.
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

struct HashTree {
  // Level 0 is the blocks' hashes.
  using Node = std::pair<size_t, int64_t>;

  // How many nodes a tree over so many blocks has on each level.
  static std::vector<int64_t> widths(int64_t blocks);
  static int64_t stored_size(int64_t blocks);

  // The hashes of up to `count` blocks: fewer where the image ends.
  Result<std::string> leaves(int64_t first, int64_t count) const;
  Result<std::string> nodes(Node first, int64_t count) const;
  Result<Digest> digest() const;

  int64_t image_size = 0;
  // From `offset` on it holds a tree over `stored_blocks`, level after level.
  std::shared_ptr<const File> file;
  int64_t offset = 0;
  int64_t stored_blocks = 0;
  std::map<Node, Digest> patches;
  // A later tree may not build on the file, which is another directory's or has level 0 alone.
  bool borrowed = false;
};

// Takes the trees that one round writes out in full. It is not created unless there is one.
class HashFile {
 public:
  // With no directory, it is in memory.
  explicit HashFile(Path directory) : directory_(std::move(directory)) {}

  // An unwritten tree with room for such an image.
  Result<HashTree> allocate(int64_t image_size);
  Status sync() const { return file_ ? file_->sync() : Status(); }

 private:
  Path directory_;
  std::shared_ptr<const File> file_;
  int64_t size_ = 0;
};

// Makes the tree of the next image. Every block that differs, or that `base` lacks, must be set.
class TreeEditor {
 public:
  TreeEditor(HashTree base, int64_t image_size, HashFile& output);

  Status set(int64_t first_block, std::string_view hashes);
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
