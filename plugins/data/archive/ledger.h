// A ledger is a local file that lists a tree's entries in the order of a walk, each file with its blocks.
// It is written and read as a stream, so comparing a tree with one takes no memory per entry.
#pragma once

#include <optional>

#include "plugins/data/archive/entry.h"
#include "plugins/data/archive/ledger_file.h"

namespace rehome::archiving {

// With an entry's size and mtime, what shows that a file has not changed. It leaves out the device's
// number, which a reboot may change.
struct Stamp {
  int64_t inode = 0;
  Moment ctime;

  bool operator==(const Stamp&) const = default;
};

struct Listed {
  Entry entry;
  Stamp stamp;
  bool settled = false;  // No change since it was read can have left the stamp as it was.
};

Line line_of(const Listed& listed);
Line line_of(const Block& block);

class LedgerReader {
 public:
  // An empty ledger.
  LedgerReader() = default;
  static Result<LedgerReader> over(std::deque<Span> spans);
  // Nothing when the file is absent, damaged or of another version.
  static Result<std::optional<LedgerReader>> open(const Path& path);
  // For a whole one that this call has just written.
  static Result<LedgerReader> open_draft(const LedgerDraft& draft);

  // Nothing at the end.
  const std::optional<Listed>& current() const { return current_; }
  // Nothing after the current entry's last block.
  const std::optional<Block>& block() const { return block_; }
  // In a whole ledger: where the current entry begins, or else where the lines end.
  int64_t offset() const { return current_offset_; }

  Status next();
  Status next_block();
  // To the first entry that does not come before `path`. It reads little of what lies between.
  Status skip_to(std::string_view path);

 private:
  Result<std::string_view> peek();
  int64_t line_offset() const { return read_until_ - static_cast<int64_t>(buffer_.size() - used_); }
  Status leap_towards(std::string_view path);

  std::deque<Span> spans_;  // The first is being read, and may be used up.
  int64_t read_until_ = 0;
  std::string buffer_;
  size_t used_ = 0;
  std::optional<Listed> current_;
  std::optional<Block> block_;
  int64_t current_offset_ = 0;
};

}  // namespace rehome::archiving
