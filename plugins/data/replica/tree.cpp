#include "plugins/data/replica/tree.h"

#include "plugins/lib/files/bytes.h"

namespace rehome::replica {

std::string hash_each(std::string_view bytes, size_t piece_size) {
  std::string hashes;
  Sha256 hasher;
  for (size_t at = 0; at < bytes.size(); at += piece_size) {
    hashes += hasher.update(bytes.substr(at, piece_size)).finish().bytes();
  }
  return hashes;
}

Digest image_digest(int64_t image_size, std::string_view top) {
  std::string root = "rehome database 1\n";
  append_big_endian(root, static_cast<uint64_t>(image_size), 8);
  return sha256(root.append(top));
}

void TreeHasher::add_blocks(std::string_view hashes) {
  for (size_t at = 0; at < hashes.size(); at += Digest::size) add(0, hashes.substr(at, Digest::size));
}

Digest TreeHasher::finish(int64_t image_size) {
  for (size_t level = 0; level + 1 < levels_.size() || levels_[level].size() > Digest::size; ++level) {
    if (!levels_[level].empty()) close_node(level);
  }
  return image_digest(image_size, levels_.back());
}

void TreeHasher::add(size_t level, std::string_view hash) {
  if (level == levels_.size()) levels_.emplace_back();
  levels_[level] += hash;
  if (levels_[level].size() == children_per_node * Digest::size) close_node(level);
}

void TreeHasher::close_node(size_t level) {
  const Digest node = hasher_.update(levels_[level]).finish();
  levels_[level].clear();
  add(level + 1, node.bytes());
}

}  // namespace rehome::replica
