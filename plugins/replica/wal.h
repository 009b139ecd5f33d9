// The commits in a write-ahead log, found as SQLite's recovery finds them: from the log alone.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "sdk/model/context.h"
#include "sdk/support/files.h"

namespace rehome::replica {

class Wal {
 public:
  // Nothing when the file holds no whole, valid commit.
  static Result<std::optional<Wal>> read(const Context& context, File file);

  // As of the last commit.
  int64_t database_size() const { return database_pages_ * page_size_; }
  int64_t committed_bytes() const { return committed_frames_ * page_size_; }
  // Lays the committed pages over `bytes`, which are the database file's from `offset` on.
  Status overlay(int64_t offset, std::span<char> bytes) const;

 private:
  struct Frame {
    uint32_t page;   // From 1.
    uint32_t index;  // From 0.
  };

  Wal(File file, int64_t page_size) : file_(std::move(file)), page_size_(page_size) {}
  Status find_commits(const Context& context, std::string_view header);
  void keep_newest_frames();
  int64_t frame_offset(int64_t index) const;

  File file_;
  int64_t page_size_;
  int64_t database_pages_ = 0;
  int64_t committed_frames_ = 0;
  std::deque<Frame> frames_;  // The newest of each page, by page.
};

}  // namespace rehome::replica
