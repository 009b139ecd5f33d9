// A database's image is its file as a full checkpoint would leave it. If the WAL has no commit, that is the
// file byte for byte, whatever it holds. Databases are sent, hashed and verified through
// this class, which does not use SQLite and takes no lock.
#pragma once

#include "plugins/data/replica/wal/database_location.h"
#include "plugins/data/replica/wal_commits.h"

namespace rehome::replica {

class Image {
 public:
  // Returns nothing if the database does not exist. With a `limit`, commits after that position are left out;
  // WalPosition() leaves out the whole WAL. Without one, it can fail as read_commits() does. It also fails
  // with Code::corrupt if the WAL claims an impossible size for the database.
  static Result<std::optional<Image>> open(const Context& context, const DatabaseLocation& location,
                                           const std::optional<WalPosition>& limit = std::nullopt);

  int64_t size() const { return size_; }
  // The stamp of the files from before anything was read. As long as they still have it, what was read is
  // exact.
  const DatabaseStamp& stamp() const { return stamp_; }
  const File& file() const { return file_; }
  // The last commit of the WAL that the image includes. It has zero frames if there is none.
  WalPosition log_end() const { return wal_ ? wal_->end() : WalPosition(); }
  // The blocks whose content comes from the WAL.
  BlockSet logged_blocks() const { return wal_ ? wal_->blocks() : BlockSet(); }
  // Fills all of `bytes`, with zeros for any part that a writer has truncated since. Thread-safe.
  Status read(int64_t offset, std::span<char> bytes) const;
  // Copies the WAL's committed pages over `bytes`, which the caller read from the file at `offset`.
  Status overlay_log(int64_t offset, std::span<char> bytes) const;

 private:
  Image(File file, const DatabaseStamp& stamp) : file_(std::move(file)), stamp_(stamp) {}
  Status add_wal(const Context& context, const DatabaseLocation& location,
                 const std::optional<WalPosition>& limit);

  File file_;
  DatabaseStamp stamp_;
  std::optional<WalCommits> wal_;
  int64_t size_ = 0;
};

}  // namespace rehome::replica
