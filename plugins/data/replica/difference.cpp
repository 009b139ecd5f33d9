#include "plugins/data/replica/difference.h"

namespace rehome::replica {

Status Difference::compare(const Chunk& chunk) {
  const std::string_view hashes = chunk.hashes;
  const size_t blocks = hashes.size() / Digest::size;
  const std::string before = TRY(base_.leaves(block_at(chunk.offset), static_cast<int64_t>(blocks)));
  const auto changed = [&](size_t block) {
    const size_t at = block * Digest::size;
    return at >= before.size() || before.compare(at, Digest::size, hashes, at, Digest::size) != 0;
  };
  for (size_t block = 0; block < blocks; ++block) {
    const size_t first = block;
    while (block < blocks && changed(block)) ++block;
    const size_t count = block - first;
    if (count == 0) continue;
    const int64_t offset = chunk.offset + static_cast<int64_t>(first * block_size);
    TRY(editor_.set(block_at(offset), hashes.substr(first * Digest::size, count * Digest::size)));
    TRY(packer_.add({path_.native(), offset,
                     std::string_view(chunk.bytes).substr(first * block_size, count * block_size)}));
  }
  return {};
}

}  // namespace rehome::replica
