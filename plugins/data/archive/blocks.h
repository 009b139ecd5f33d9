// Reads a file's content as hashed blocks of 256 KiB, the unit in which files are compared and sent. Holes
// are skipped, so they cost nothing whatever their size.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sdk/cpp/base/digest.h"
#include "sdk/internal/os/files.h"

namespace rehome::archiving {

constexpr int64_t block_size = int64_t{256} << 10U;

// A range of bytes in a file.
struct Extent {
  int64_t offset = 0;
  int64_t length = 0;
  int64_t end() const { return offset + length; }
};

// A block that is not entirely a hole.
struct Block {
  int64_t index = 0;
  int64_t stored = 0;  // The number of its bytes that are outside holes.
  Digest hash;         // All zeros for a block of zeros, so that it compares equal to a hole.
};

// Returns the range that the block covers in a file of `size` bytes. The block must begin within the file.
Extent extent_of(const Block& block, int64_t size);
// Returns how many of the file's first `size` bytes are outside holes.
Result<int64_t> stored_bytes(const File& file, int64_t size);

// Reads the first `size` bytes of a file. Bytes that are truncated away meanwhile read as zeros. The file
// must outlive the reader.
class BlockReader {
 public:
  BlockReader(const File& file, int64_t size) : file_(file), size_(size) {}

  // Returns the next block that has data, or nothing at the end.
  Result<std::optional<Block>> next();
  // The parts of the last block that are not holes, in order.
  const std::vector<Extent>& extents() const { return extents_; }
  // Returns the content of one of those parts. It is valid until the next call of next().
  std::string_view bytes(const Extent& extent) const;

 private:
  Status find_data();

  const File& file_;
  int64_t size_;
  Extent ahead_;  // The data that has been found but not yet read.
  Extent block_;
  std::vector<Extent> extents_;
  std::string buffer_;
};

}  // namespace rehome::archiving
