#include "core/tools/cli/log_reader.h"

#include "sdk/cpp/base/time.h"

#include <fcntl.h>

#include <algorithm>

namespace rehome {
namespace {

constexpr int64_t log_chunk = 65536;

Result<std::optional<File>> open_log(const Path& path) {
  Result<File> file = File::open(path, O_RDONLY);
  if (failed_with(file, Code::not_found)) return std::nullopt;
  return TRY(std::move(file));
}

Result<bool> is_same_log(const std::optional<File>& one, const std::optional<File>& other) {
  return one && other && TRY(one->status()).st_ino == TRY(other->status()).st_ino;
}

// Searches backwards for line ends, and counts `wanted` down. Returns the offset after the one at which that
// reaches 0, or else 0. With `is_newest`, a line end that is the last byte does not count.
Result<int64_t> offset_of_lines(const File& file, int64_t& wanted, bool is_newest) {
  const int64_t size = TRY(file.status()).st_size;
  if (wanted == 0) return size;
  std::string chunk;
  for (int64_t end = is_newest ? size - 1 : size; end > 0; end -= log_chunk) {
    const int64_t begin = std::max<int64_t>(0, end - log_chunk);
    chunk.resize(static_cast<size_t>(end - begin));
    for (size_t at = TRY(file.read_at(begin, chunk)); at > 0; --at) {
      if (chunk[at - 1] == '\n' && --wanted == 0) return begin + static_cast<int64_t>(at);
    }
  }
  return 0;
}

}  // namespace

Status LogReader::read_last(int64_t lines) {
  // In this order, a rotation between the two calls shows as one file opened twice.
  std::optional<File> newer = TRY(open_log(path_));
  std::optional<File> older = TRY(open_log(older_path()));
  if (TRY(is_same_log(newer, older))) older.reset();
  const bool has_newer_lines = newer && TRY(newer->status()).st_size > 0;
  const int64_t offset = newer ? TRY(offset_of_lines(*newer, lines, true)) : 0;
  if (older && (lines > 0 || !newer)) {
    const int64_t older_offset = TRY(offset_of_lines(*older, lines, !has_newer_lines));
    TRY(switch_to(std::move(*older), older_offset));
  }
  return newer ? switch_to(std::move(*newer), offset) : Status();
}

Status LogReader::read_new() {
  // These are opened before the last read, so a file that has been replaced is complete by then.
  std::optional<File> older = TRY(open_log(older_path()));
  std::optional<File> newer = TRY(open_log(path_));
  if (file_) TRY(read_to_end());
  if (!newer || TRY(is_same_log(newer, file_))) return {};
  // A slow reader may have missed a whole file, which is then FILE.1. That is an earlier one if the last one
  // read was deleted instead.
  const bool is_missed = older && file_ && !TRY(is_same_log(older, file_)) &&
                         !TRY(is_same_log(older, newer)) &&
                         Time::of(TRY(older->status()).st_mtim) >= Time::of(TRY(file_->status()).st_mtim);
  if (is_missed) TRY(switch_to(std::move(*older), 0));
  return switch_to(std::move(*newer), 0);
}

Status LogReader::switch_to(File file, int64_t offset) {
  file_ = std::move(file);
  offset_ = offset;
  return read_to_end();
}

Status LogReader::read_to_end() {
  // A log that could not be renamed is emptied in place.
  if (TRY(file_->status()).st_size < offset_) offset_ = 0;
  std::string chunk(log_chunk, '\0');
  while (const size_t got = TRY(file_->read_at(offset_, chunk))) {
    offset_ += static_cast<int64_t>(got);
    TRY(sink_({chunk.data(), got}));
  }
  return {};
}

}  // namespace rehome
