// A ledger is a local file that lists a tree's entries in the order of a walk, each file with its blocks.
// It is written and read as a stream, so comparing a tree with one takes no memory per entry.
#pragma once

#include <optional>
#include <string>

#include "plugins/archive/blocks.h"
#include "plugins/archive/entry.h"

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

class LedgerWriter {
 public:
  // It is written to `draft()`, which goes with this object unless it was published.
  static Result<LedgerWriter> create(const Path& path);
  // One that is never published, and of which a crash leaves nothing.
  static Result<LedgerWriter> create_nameless(const Path& directory);
  LedgerWriter(LedgerWriter&&) noexcept = default;
  LedgerWriter& operator=(LedgerWriter&&) = delete;
  LedgerWriter(const LedgerWriter&) = delete;
  LedgerWriter& operator=(const LedgerWriter&) = delete;
  ~LedgerWriter();

  Status add(const Listed& listed);
  Status add(const Block& block);
  // Makes the draft readable.
  Status close();
  const Path& draft() const { return file_.path(); }
  // Durably, once closed.
  Status publish();

 private:
  LedgerWriter(File file, Path path);
  Status append(const Line& line);
  Status flush();

  File file_;
  Path path_;
  std::string pending_;
  int64_t written_ = 0;
  Sha256 checksum_;
};

class LedgerReader {
 public:
  // An empty ledger.
  LedgerReader() = default;
  // Nothing when the file is absent, damaged or of another version.
  static Result<std::optional<LedgerReader>> open(const Path& path);
  // For one that this call has just written.
  static Result<LedgerReader> open_draft(const LedgerWriter& writer);

  // Nothing at the end.
  const std::optional<Listed>& current() const { return current_; }
  // Nothing after the current entry's last block.
  const std::optional<Block>& block() const { return block_; }
  Status next();
  Status next_block();

 private:
  Result<std::string_view> next_line();

  std::optional<File> file_;
  int64_t offset_ = 0;
  int64_t end_ = 0;
  std::string buffer_;
  size_t used_ = 0;
  std::optional<Listed> current_;
  std::optional<Block> block_;
  std::optional<Listed> following_;
};

// A round's ledger in a directory of them.
Path ledger_path(const Path& directory, std::string_view round);
Status remove_ledgers_but(const Path& directory, const std::vector<Path>& kept);

}  // namespace rehome::archiving
