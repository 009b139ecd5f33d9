// Parsers for SQLite's write-ahead log (the -wal file, or WAL) and its index (the -shm file), used by the
// plugin and the follower. A WAL is a header and then frames, each with one page. Once it is fully
// checkpointed, a writer may restart it, which overwrites it from the beginning with new salts. The frames
// from one restart to the next are called a run.
#pragma once

#include <array>
#include <optional>

#include "sdk/cpp/base/codec.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

// SQLite's checksum. In a WAL it is cumulative from the header on, so a frame is valid only after valid ones.
struct WalChecksum {
  // The size of `bytes` must be a multiple of 8. Set `swapped` if its words are not in this machine's byte
  // order.
  void add(std::string_view bytes, bool swapped);
  bool operator==(const WalChecksum&) const = default;

  uint32_t first = 0;
  uint32_t second = 0;
};

// The end of a commit: the salts of its run, and the number of frames up to it. All empty WALs are equal.
struct WalPosition {
  int64_t salts = 0;
  int64_t frames = 0;
  REHOME_FIELDS(salts, frames)

  bool operator==(const WalPosition& other) const {
    return frames == other.frames && (frames == 0 || salts == other.salts);
  }
};

// Returns true if one restart turns the salts `before` into `salts`.
bool is_next_run(int64_t salts, int64_t before);
// Returns true if the page ends in the checksum that SQLite's checksum VFS gives it.
bool has_page_checksum(std::string_view page);

// Reads a WAL frame by frame, and checks each frame's salts and checksum. Not thread-safe.
class WalCursor {
 public:
  struct Frame {
    uint32_t page = 0;            // From 1.
    uint32_t database_pages = 0;  // Zero unless the frame commits.
    // The frame may be a copy of the previous one, like those that pad a commit to a sector boundary.
    bool repeats = false;
    // The checksum is right, assuming that the one stored in the previous frame is.
    bool checksum_holds = true;
  };

  // What to do at a frame with the right salts and a wrong checksum. `repair` overwrites the checksum, so the
  // WAL must be open for writing.
  enum class OnMismatch { stop, accept, repair };

  // Returns a cursor before the first frame, or nothing if the WAL has no valid header. Fails with
  // Code::corrupt if the format version is unknown.
  static Result<std::optional<WalCursor>> begin(const File& log);
  // Returns where in the WAL the page of a frame begins. Frames count from 0.
  static int64_t content_offset(int64_t page_size, int64_t frame);

  // Reads the next frame. If there is no valid one, it returns nothing and the cursor does not move.
  Result<std::optional<Frame>> next(const File& log, OnMismatch on_mismatch = OnMismatch::stop);

  int64_t page_size() const { return page_size_; }
  int64_t salts() const { return salts_; }
  // The number of frames read so far.
  int64_t frames() const { return frames_; }
  // The checksum and the page of the frame that was read last. page() requires that there is one.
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

// The header of a -shm file, where connections publish how much of the WAL is committed and checkpointed.
struct WalIndex {
  // Takes no lock, so check `valid` in the result.
  static Result<WalIndex> read(const File& shm);
  // Like read(), but the result is valid even if a writer has updated only one of the header's two copies, or
  // died at that point.
  static Result<WalIndex> read_published(const File& shm);
  // Returns the page number that the index lists for a frame, or zero if it lists none. Frames count from 0.
  static Result<uint32_t> page_of_frame(const File& shm, int64_t frame);

  // False if the header is being written or its writer died. The other fields are then only hints.
  bool valid = false;
  WalPosition end;
  WalChecksum checksum;       // Of the last committed frame.
  uint32_t commits = 0;       // Keeps counting across restarts of the WAL, and wraps around.
  int64_t database_size = 0;  // Zero when no commit has stated it.
  int64_t backfilled = 0;     // The frames that checkpoints have copied into the database file.
  int64_t attempted = 0;      // The frames that a checkpoint has started to copy.
  // While a reader's slot is locked, checkpoints copy no frame beyond its mark.
  std::array<uint32_t, 5> marks{};
};

}  // namespace rehome::replica
