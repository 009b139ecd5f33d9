#include "plugins/data/replica/hash_tree.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <numeric>

#include "plugins/lib/files/bytes.h"

namespace rehome::replica {
namespace {

constexpr int64_t hash_size = Digest::size;
constexpr int64_t fan_out = children_per_node;
constexpr int64_t nodes_per_read = fan_out * 512;

int64_t stored_at(const HashTree& tree, HashTree::Node node) {
  const std::vector<int64_t> widths = HashTree::widths(tree.stored_blocks);
  const auto level = widths.begin() + static_cast<int64_t>(node.first);
  return tree.offset + std::accumulate(widths.begin(), level, node.second) * hash_size;
}

Result<File> create_in(const Path& directory) {
  if (!directory.empty()) {
    return File::open(directory / text("{}.hashes", random_hex(8)), O_RDWR | O_CREAT | O_EXCL);
  }
  Fd memory(::memfd_create("hashes", MFD_CLOEXEC));
  if (!memory) return os_error(errno, "cannot make", "a file in memory");
  return File(std::move(memory), "hashes");
}

}  // namespace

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

std::vector<int64_t> HashTree::widths(int64_t blocks) {
  std::vector<int64_t> widths{blocks};
  while (widths.back() > 1) widths.push_back((widths.back() + fan_out - 1) / fan_out);
  return widths;
}

int64_t HashTree::stored_size(int64_t blocks) {
  const std::vector<int64_t> all = widths(blocks);
  return std::accumulate(all.begin(), all.end(), int64_t{0}) * hash_size;
}

Result<std::string> HashTree::leaves(int64_t first, int64_t count) const {
  return nodes({0, first}, std::clamp<int64_t>(blocks_in(image_size) - first, 0, count));
}

Result<std::string> HashTree::nodes(Node first, int64_t count) const {
  const auto [level, index] = first;
  std::string hashes(static_cast<size_t>(count * hash_size), '\0');
  const std::vector<int64_t> stored = widths(stored_blocks);
  if (const int64_t found = level < stored.size() ? std::min(count, stored[level] - index) : 0; found > 0) {
    TRY(file->read_at(stored_at(*this, first), {hashes.data(), static_cast<size_t>(found * hash_size)}));
  }
  const auto end = patches.lower_bound({level, index + count});
  for (auto patch = patches.lower_bound(first); patch != end; ++patch) {
    std::ranges::copy(patch->second.raw, hashes.begin() + (patch->first.second - index) * hash_size);
  }
  return hashes;
}

Result<Digest> HashTree::digest() const {
  const std::vector<int64_t> all = widths(blocks_in(image_size));
  return image_digest(image_size, TRY(nodes({all.size() - 1, 0}, all.back())));
}

Result<HashTree> HashFile::allocate(int64_t image_size) {
  if (!file_) file_ = std::make_shared<File>(TRY(create_in(directory_)));
  const int64_t blocks = blocks_in(image_size);
  return HashTree{image_size, file_, std::exchange(size_, size_ + HashTree::stored_size(blocks)), blocks};
}

TreeEditor::TreeEditor(HashTree base, int64_t image_size, HashFile& output)
    : tree_(std::move(base)),
      output_(output),
      blocks_(blocks_in(image_size)),
      known_blocks_(std::min(blocks_, blocks_in(tree_.image_size))) {
  // If the image has shrunk, the last node of each level has lost children and must be recomputed.
  if (blocks_ > 0 && blocks_ < blocks_in(tree_.image_size)) changed_.insert(blocks_ - 1);
  tree_.image_size = image_size;
}

Status TreeEditor::set(int64_t first_block, std::string_view hashes) {
  if (!rewritten_ && should_rewrite()) TRY(rewrite());
  if (rewritten_) return tree_.file->write_at(stored_at(tree_, {0, first_block}), hashes);
  for (int64_t block = first_block; !hashes.empty(); ++block, hashes.remove_prefix(Digest::size)) {
    hashes.copy(tree_.patches[{0, block}].raw.data(), Digest::size);
    changed_.insert(block);
    known_blocks_ = std::max(known_blocks_, block + 1);
  }
  return {};
}

Result<HashTree> TreeEditor::finish() {
  if (!rewritten_ && tree_.borrowed) TRY(rewrite());
  TRY(rewritten_ ? write_parents() : patch_parents());
  return std::move(tree_);
}

// Every round loads and saves the patches, so their number is limited. Rewriting the tree is slow, and a
// small round may be the one in the pause. So it is left to a large round for as long as possible.
bool TreeEditor::should_rewrite() const {
  const int64_t few = std::clamp<int64_t>(blocks_ / 32, 256, 32768);
  const int64_t patches = std::ssize(tree_.patches);
  if (tree_.borrowed || !tree_.file) return true;
  return patches > 4 * few || (patches > few && std::ssize(changed_) > few / 2);
}

Status TreeEditor::rewrite() {
  HashTree next = TRY(output_.allocate(tree_.image_size));
  for (int64_t first = 0; first < known_blocks_; first += nodes_per_read) {
    const std::string hashes = TRY(tree_.nodes({0, first}, std::min(nodes_per_read, known_blocks_ - first)));
    TRY(next.file->write_at(stored_at(next, {0, first}), hashes));
  }
  tree_ = std::move(next);
  rewritten_ = true;
  return {};
}

Status TreeEditor::patch_parents() {
  const std::vector<int64_t> widths = HashTree::widths(blocks_);
  std::erase_if(tree_.patches, [&](const auto& patch) {
    const auto [level, index] = patch.first;
    return level >= widths.size() || index >= widths[level];
  });
  Sha256 hasher;
  for (size_t level = 0; level + 1 < widths.size(); ++level) {
    std::set<int64_t> parents;
    for (const int64_t child : changed_) parents.insert(parents.end(), child / fan_out);
    for (const int64_t parent : parents) {
      const int64_t first = parent * fan_out;
      const std::string children = TRY(tree_.nodes({level, first}, std::min(fan_out, widths[level] - first)));
      tree_.patches[{level + 1, parent}] = hasher.update(children).finish();
    }
    changed_ = std::move(parents);
  }
  return {};
}

Status TreeEditor::write_parents() const {
  const std::vector<int64_t> widths = HashTree::widths(blocks_);
  for (size_t level = 0; level + 1 < widths.size(); ++level) {
    for (int64_t first = 0; first < widths[level]; first += nodes_per_read) {
      const int64_t count = std::min(nodes_per_read, widths[level] - first);
      const std::string parents = hash_each(TRY(tree_.nodes({level, first}, count)), fan_out * hash_size);
      TRY(tree_.file->write_at(stored_at(tree_, {level + 1, first / fan_out}), parents));
    }
  }
  return {};
}

}  // namespace rehome::replica
