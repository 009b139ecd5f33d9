// A database's image: its file as a full checkpoint would leave it. With no commit in a WAL, that is the
// file byte for byte, whatever it holds. SQLite is not involved, and no lock is taken.
#pragma once

#include "plugins/data/replica/wal/database_location.h"
#include "plugins/data/replica/wal_commits.h"

namespace rehome::replica {

class Image {
 public:
  // Nothing when the database is absent. With a `limit`, later commits in the log are left out.
  static Result<std::optional<Image>> open(const Context& context, const DatabaseLocation& location,
                                           const std::optional<WalPosition>& limit = std::nullopt);

  int64_t size() const { return size_; }
  // How the files were before anything was read. While it still holds, what was read is exact.
  const DatabaseStamp& stamp() const { return stamp_; }
  const File& file() const { return file_; }
  // What of the log lies over the file.
  WalPosition log_end() const { return wal_ ? wal_->end() : WalPosition(); }
  BlockSet logged_blocks() const { return wal_ ? wal_->blocks() : BlockSet(); }
  // Fills all of `bytes`, with zeros for what a writer has cut off meanwhile. Any thread may call it.
  Status read(int64_t offset, std::span<char> bytes) const;
  // Lays the log's committed pages over `bytes`, which were read from the file at `offset`.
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
