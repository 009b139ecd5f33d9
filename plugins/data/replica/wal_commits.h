// Finds the commits in a database's WAL, and checks them against its -shm index.
//
// A VFS can change a page after SQLite has computed the frame's checksum. SQLite's checksum VFS and SQLite3
// Multiple Ciphers both do. The running app goes by the index and never notices, so the frame checksums alone
// would miss commits that the app has acknowledged.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "plugins/data/replica/wal/block_set.h"
#include "plugins/data/replica/wal/database_location.h"
#include "plugins/data/replica/wal/wal_format.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

class WalCommits {
 public:
  // Goes by the log alone, as SQLite's recovery does. Nothing when the file holds no whole, valid commit. A
  // `limit` hides all but the frames before it.
  static Result<std::optional<WalCommits>> read(const Context& context, File file,
                                                const std::optional<WalPosition>& limit);
  // Takes the frames that the index lists, as a running app does. Nothing unless a VFS explains each wrong
  // checksum: the page has its own checksum, or the database is opaque and every page is encrypted.
  static Result<std::optional<WalCommits>> read_by_index(const Context& context, File file, const File& shm,
                                                         const WalIndex& index, bool is_opaque);

  // Whether some frames have wrong checksums.
  bool has_altered_frames() const { return has_altered_frames_; }
  // As of the last commit.
  int64_t database_size() const { return database_pages_ * page_size_; }
  int64_t committed_bytes() const { return end_.frames * page_size_; }
  const WalPosition& end() const { return end_; }
  BlockSet blocks() const;
  // Lays the committed pages over `bytes`, which are the database file's from `offset` on.
  Status overlay(int64_t offset, std::span<char> bytes) const;

 private:
  struct Frame {
    uint32_t page;   // From 1.
    uint32_t index;  // From 0.
  };

  WalCommits(File file, int64_t page_size) : file_(std::move(file)), page_size_(page_size) {}
  Status find_commits(const Context& context, WalCursor& cursor, int64_t most_frames);
  void keep_newest_frames();
  int64_t start_of(Frame frame) const { return (int64_t{frame.page} - 1) * page_size_; }

  File file_;
  int64_t page_size_;
  int64_t database_pages_ = 0;
  WalPosition end_;
  bool has_altered_frames_ = false;
  std::deque<Frame> frames_;  // The newest of each page, by page.
};

// Nothing when the file needs no frame of the WAL. Rather than leave out a commit, it fails with
// Code::corrupt, or waits with Code::conflict while a connection may still resolve that.
// While the app runs, the result may be torn, as the stamp of `place` then shows.
Result<std::optional<WalCommits>> read_commits(const Context& context, const DatabaseLocation& location,
                                               const File& database);

// Rewrites the frame checksums that the checksum VFS has invalidated, in a WAL that no process has open.
// Otherwise SQLite's recovery would drop those commits at the app's next start. The image stays the same,
// also if this is interrupted.
Status repair_frame_checksums(Context& context, const DatabaseLocation& location);

}  // namespace rehome::replica
