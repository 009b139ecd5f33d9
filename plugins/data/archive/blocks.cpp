#include "plugins/data/archive/blocks.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace rehome::archiving {
namespace {

// Returns the next range of data at or after `from`, or an empty range at `size` if only a hole is left.
Result<Extent> data_from(const File& file, int64_t from, int64_t size) {
  if (from >= size) return Extent{size, 0};
  const int64_t start = ::lseek(file.fd(), from, SEEK_DATA);
  const int64_t end = start < 0 ? start : ::lseek(file.fd(), start, SEEK_HOLE);
  if (end < 0 && errno == EINVAL) return Extent{from, size - from};
  if (end < 0 && errno != ENXIO) return os_error(errno, "cannot read", file.path().native());
  if (end < 0 || start >= size) return Extent{size, 0};
  // A hole that was punched between the two calls must not stall the reader.
  return Extent{start, std::clamp(end, start + 1, size) - start};
}

}  // namespace

Extent extent_of(const Block& block, int64_t size) {
  const int64_t offset = block.index * block_size;
  return {offset, std::min(block_size, size - offset)};
}

Result<int64_t> stored_bytes(const File& file, int64_t size) {
  int64_t stored = 0;
  for (Extent data; data.end() < size; stored += data.length) data = TRY(data_from(file, data.end(), size));
  return stored;
}

Status BlockReader::find_data() {
  if (ahead_.length == 0) ahead_ = TRY(data_from(file_, ahead_.offset, size_));
  return {};
}

Result<std::optional<Block>> BlockReader::next() {
  TRY(find_data());
  if (ahead_.length == 0) return std::nullopt;
  Block block{.index = ahead_.offset / block_size};
  block_ = extent_of(block, size_);
  buffer_.assign(static_cast<size_t>(block_.length), '\0');
  extents_.clear();
  while (ahead_.offset < block_.end()) {
    const Extent part{ahead_.offset, std::min(ahead_.end(), block_.end()) - ahead_.offset};
    TRY(file_.read_at(part.offset, std::span(buffer_).subspan(part.offset - block_.offset, part.length)));
    extents_.push_back(part);
    block.stored += part.length;
    ahead_ = {part.end(), ahead_.length - part.length};
    TRY(find_data());
  }
  if (buffer_.find_first_not_of('\0') != std::string::npos) block.hash = sha256(buffer_);
  return block;
}

std::string_view BlockReader::bytes(const Extent& extent) const {
  return std::string_view(buffer_).substr(extent.offset - block_.offset, extent.length);
}

}  // namespace rehome::archiving
