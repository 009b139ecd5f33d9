// A file's content as hashed blocks. Holes cost nothing, whatever their size.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sdk/cpp/base/digest.h"
#include "sdk/internal/os/files.h"

namespace rehome::archiving {

constexpr int64_t block_size = int64_t{256} << 10U;

struct Extent {
  int64_t offset = 0;
  int64_t length = 0;
  int64_t end() const { return offset + length; }
};

// A block that is not wholly a hole.
struct Block {
  int64_t index = 0;
  int64_t stored = 0;  // Its bytes outside holes.
  Digest hash;         // Zeros for a block of zeros, which so equals a hole.
};

// The part of a file of `size` bytes that the block covers. The block must begin within the file.
Extent extent_of(const Block& block, int64_t size);
// The bytes of the first `size` that are outside holes.
Result<int64_t> stored_bytes(const File& file, int64_t size);

// Reads the first `size` bytes. Those that the file loses meanwhile read as zeros.
class BlockReader {
 public:
  BlockReader(const File& file, int64_t size) : file_(file), size_(size) {}

  Result<std::optional<Block>> next();
  // Of the latest block: what is not a hole, in order.
  const std::vector<Extent>& extents() const { return extents_; }
  std::string_view bytes(const Extent& extent) const;

 private:
  Status find_data();

  const File& file_;
  int64_t size_;
  Extent ahead_;  // Data not yet read.
  Extent block_;
  std::vector<Extent> extents_;
  std::string buffer_;
};

}  // namespace rehome::archiving
