// Reads a write-ahead log frame by frame, and checks their salts and checksums.
#pragma once

#include <array>
#include <optional>

#include "sdk/cpp/base/codec.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

// SQLite's checksum. In a log it runs on from the header, so a frame is valid only after valid ones.
struct WalChecksum {
  // `swapped`: the words do not have this machine's byte order.
  void add(std::string_view bytes, bool swapped);
  bool operator==(const WalChecksum&) const = default;

  uint32_t first = 0;
  uint32_t second = 0;
};

// The end of a commit in a log. Each restart of the log gives it new salts.
struct WalPosition {
  int64_t salts = 0;
  int64_t frames = 0;
  REHOME_FIELDS(salts, frames)

  bool operator==(const WalPosition& other) const {
    return frames == other.frames && (frames == 0 || salts == other.salts);
  }
};

// Whether `salts` are those that a restart gives the log with the salts `before`.
bool is_next_run(int64_t salts, int64_t before);
// Whether the page ends in the checksum that SQLite's checksum VFS gives it.
bool has_page_checksum(std::string_view page);

class WalCursor {
 public:
  struct Frame {
    uint32_t page = 0;            // From 1.
    uint32_t database_pages = 0;  // Zero unless the frame commits.
    bool repeats = false;         // It may equal the frame before, as those do that pad a commit to a sector.
    bool checksum_holds = true;   // Given the checksum that the frame before has stored.
  };

  enum class OnMismatch { stop, accept, repair };

  // Nothing when the log has no valid header.
  static Result<std::optional<WalCursor>> begin(const File& log);
  static int64_t content_offset(int64_t page_size, int64_t frame);

  Result<std::optional<Frame>> next(const File& log, OnMismatch on_mismatch = OnMismatch::stop);

  int64_t page_size() const { return page_size_; }
  int64_t salts() const { return salts_; }
  int64_t frames() const { return frames_; }
  // These two are of the last frame.
  const WalChecksum& checksum() const { return checksum_; }
  std::string_view page() const;

 private:
  explicit WalCursor(std::string_view header);

  int64_t page_size_;
  int64_t salts_;
  bool swapped_;
  int64_t frames_ = 0;
  WalChecksum checksum_;
  std::string frame_;
  std::string previous_;
};

struct WalIndex {
  static Result<WalIndex> read(const File& shm);
  // The same, but valid even while a writer is between the two copies of the head, or died there.
  static Result<WalIndex> read_published(const File& shm);
  // The page that the index lists for a frame, from 0. Zero if it lists none.
  static Result<uint32_t> page_of_frame(const File& shm, int64_t frame);

  // Otherwise it is being written, or its writer died, and the other fields are mere hints.
  bool valid = false;
  WalPosition end;
  WalChecksum checksum;       // Of the last committed frame.
  uint32_t commits = 0;       // Counts on through restarts of the log, and wraps.
  int64_t database_size = 0;  // Zero when no commit has stated it.
  int64_t backfilled = 0;     // Frames that a checkpoint has copied into the database file,
  int64_t attempted = 0;      // and that one has set out to copy.
  // While a reader's slot is locked, checkpoints copy no frame beyond its mark.
  std::array<uint32_t, 5> marks{};
};

}  // namespace rehome::replica
