// Finds the commits in a database's WAL, and checks them against its -shm index. Image uses this to apply the
// WAL to the database file.
//
// A VFS can change a page after SQLite has computed the frame's checksum. SQLite's checksum VFS and SQLite3
// Multiple Ciphers both do. The running app trusts the index and never notices, so the frame checksums alone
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

// The committed pages of one WAL. It stores where each page's newest frame is, and reads the content on
// demand. The const functions are thread-safe.
class WalCommits {
 public:
  // Reads the WAL alone, as SQLite's recovery does. Frames after `limit` are ignored. Returns nothing if the
  // WAL has no complete, valid commit, or has other salts than `limit`.
  static Result<std::optional<WalCommits>> read(const Context& context, File file,
                                                const std::optional<WalPosition>& limit);
  // Takes the frames that the index lists, as a running app does. Returns nothing unless a VFS explains every
  // wrong checksum: either the page has a checksum of its own, or the database is opaque and every page is
  // encrypted.
  static Result<std::optional<WalCommits>> read_by_index(const Context& context, File file, const File& shm,
                                                         const WalIndex& index, bool is_opaque);

  // True if some frames have wrong checksums.
  bool has_altered_frames() const { return has_altered_frames_; }
  // The size of the database as of the last commit.
  int64_t database_size() const { return database_pages_ * page_size_; }
  int64_t committed_bytes() const { return end_.frames * page_size_; }
  const WalPosition& end() const { return end_; }
  // The blocks that the committed pages cover.
  BlockSet blocks() const;
  // Copies the committed pages over `bytes`, which the caller read from the database file at `offset`.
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
  std::deque<Frame> frames_;  // The newest frame of each page, sorted by page.
};

// Returns the commits to apply to `database`, or nothing if it needs none. It never leaves a commit out: if
// one cannot be read it fails with Code::corrupt, or waits with Code::conflict while a connection may still
// resolve that. While the app runs, the result may be torn, which shows as a change in the stamp of
// `location`.
Result<std::optional<WalCommits>> read_commits(const Context& context, const DatabaseLocation& location,
                                               const File& database);

// Rewrites the frame checksums that the checksum VFS has invalidated, and syncs the WAL. Otherwise SQLite's
// recovery would drop those commits at the app's next start. It does nothing if a connection has the database
// open. The image stays the same, even if this is interrupted.
Status repair_frame_checksums(Context& context, const DatabaseLocation& location);

}  // namespace rehome::replica
