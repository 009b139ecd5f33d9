#include "plugins/data/replica/wal/block_set.h"

#include <algorithm>
#include <bit>

namespace rehome::replica {
namespace {

constexpr int64_t word_bits = 64;
constexpr int64_t longest_extent = int64_t{1} << 20U;

}  // namespace

void BlockSet::add(Extent extent) {
  for (int64_t block = block_at(extent.offset); block < blocks_in(extent.offset + extent.size); ++block) {
    words_[block / word_bits] |= uint64_t{1} << (block % word_bits);
  }
}

void BlockSet::add_from(int64_t offset) { all_from_ = std::min(all_from_, block_at(offset)); }

void BlockSet::add(const BlockSet& other) {
  for (const auto& [index, word] : other.words_) words_[index] |= word;
  all_from_ = std::min(all_from_, other.all_from_);
}

std::vector<Extent> BlockSet::extents(int64_t image_size) const {
  std::vector<Extent> found;
  const auto include = [&](int64_t block) {
    const int64_t offset = start_of_block(block);
    const bool continues = !found.empty() && found.back().offset + found.back().size == offset;
    if (!continues || found.back().size == longest_extent) found.push_back({offset, 0});
    found.back().size += std::min<int64_t>(block_size, image_size - offset);
  };
  const int64_t end = blocks_in(image_size);
  for (const auto& [index, word] : words_) {
    for (uint64_t rest = word; rest != 0; rest &= rest - 1) {
      const int64_t block = index * word_bits + std::countr_zero(rest);
      if (block < std::min(end, all_from_)) include(block);
    }
  }
  for (int64_t block = all_from_; block < end; ++block) include(block);
  return found;
}

std::vector<int64_t> BlockSet::pack() const {
  std::vector<int64_t> packed{all_from_};
  for (const auto& [index, word] : words_) packed.insert(packed.end(), {index, static_cast<int64_t>(word)});
  return packed;
}

BlockSet BlockSet::unpack(const std::vector<int64_t>& packed) {
  BlockSet set;
  set.all_from_ = packed.empty() ? 0 : packed.front();
  for (size_t at = 1; at + 1 < packed.size(); at += 2) {
    set.words_[packed[at]] = static_cast<uint64_t>(packed[at + 1]);
  }
  return set;
}

}  // namespace rehome::replica
