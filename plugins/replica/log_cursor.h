// Reads a write-ahead log frame by frame, and takes no frame whose salts or checksum are wrong.
#pragma once

#include <optional>

#include "sdk/support/codec.h"

namespace rehome::replica {

// SQLite's checksum. In a log it runs on from the header, so a frame is valid only after valid ones.
struct Checksum {
  // `swapped`: the words do not have this machine's byte order.
  void add(std::string_view bytes, bool swapped);
  bool operator==(const Checksum&) const = default;

  uint32_t first = 0;
  uint32_t second = 0;
};

// The end of a commit in a log. Each restart of the log gives it new salts.
struct LogPosition {
  int64_t salts = 0;
  int64_t frames = 0;
  REHOME_FIELDS(salts, frames)

  bool operator==(const LogPosition& other) const {
    return frames == other.frames && (frames == 0 || salts == other.salts);
  }
};

class LogCursor {
 public:
  struct Frame {
    uint32_t page = 0;            // From 1.
    uint32_t database_pages = 0;  // Zero unless the frame commits.
    bool repeats = false;         // It equals the frame before, as those do that pad a commit to a sector.
  };

  // Nothing when the log has no valid header.
  static Result<std::optional<LogCursor>> begin(const File& log);
  static int64_t content_offset(int64_t page_size, int64_t frame);

  // Nothing, and the cursor stays, unless a valid frame comes next.
  Result<std::optional<Frame>> next(const File& log);

  int64_t page_size() const { return page_size_; }
  int64_t salts() const { return salts_; }
  int64_t frames() const { return frames_; }
  const Checksum& checksum() const { return checksum_; }

 private:
  explicit LogCursor(std::string_view header);

  int64_t page_size_;
  int64_t salts_;
  bool swapped_;
  int64_t frames_ = 0;
  Checksum checksum_;
  std::string frame_;
  std::string previous_;
};

}  // namespace rehome::replica
