// How a ledger lies on disk. docs/formats-files.md defines the format.
//
// A whole ledger has all its lines. A patch has only those that are new, and takes the rest as ranges of a
// whole one, its base. So a patch costs what changed.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "plugins/data/archive/blocks.h"
#include "plugins/data/archive/entry.h"
#include "plugins/data/archive/fields.h"

namespace rehome::archiving {

// Some of a file's lines, of which the first is an entry.
struct ListRange {
  std::shared_ptr<const File> file;
  Extent extent;
};

struct StoredFileList {
  // Nothing when it is absent, damaged or of another version.
  static Result<std::optional<StoredFileList>> open(const Path& path);
  // For a whole one that this process wrote: it is not read, and nothing is given unless `identity` fits.
  static Result<std::optional<StoredFileList>> open_known(const Path& path, const std::string& identity);

  std::deque<ListRange> ranges;
  Path path;
  std::string checksum;
  bool is_patch = false;
};

// It differs once the file has been written or replaced.
Result<std::string> identity_of(const File& file_list);

class FileListWriter {
 public:
  // It is written to `draft()`, which goes with this object unless it was published. With a `base`, which is
  // whole, it is a patch.
  static Result<FileListWriter> create(const Path& path, const StoredFileList* base = nullptr);
  // One that is never published, and of which a crash leaves nothing.
  static Result<FileListWriter> create_nameless(const Path& directory);
  FileListWriter(FileListWriter&&) noexcept = default;
  FileListWriter& operator=(FileListWriter&&) = delete;
  FileListWriter(const FileListWriter&) = delete;
  FileListWriter& operator=(const FileListWriter&) = delete;
  ~FileListWriter();

  bool is_patch() const { return !base_.empty(); }
  // Where the next line of a whole ledger begins.
  int64_t size() const { return written_ + std::ssize(pending_); }
  const File& file() const { return file_; }

  Status append(const FieldWriter& line);
  // Of the base.
  void keep(const Extent& lines);
  // Makes the draft readable.
  Status close();
  // Durably, once closed.
  Status publish();

 private:
  FileListWriter(File file, Path path, const StoredFileList* base);
  void end_kept_range();
  Status flush();

  File file_;
  Path path_;
  Path base_;
  std::string pending_;
  Extent kept_;
  int64_t written_ = 0;
  Sha256 checksum_;
};

Failure changed_in_use(const Path& file_list);

// A round's ledger in a directory of them.
Path file_list_path(const Path& directory, std::string_view round);
Status remove_file_lists_except(const Path& directory, const std::vector<Path>& kept);

// With an entry's size and mtime, what shows that a file has not changed. It leaves out the device's
// number, which a reboot may change.
struct FileStamp {
  int64_t inode = 0;
  FileTime ctime;

  bool operator==(const FileStamp&) const = default;
};

struct ListedEntry {
  Entry entry;
  FileStamp stamp;
  bool settled = false;  // No change since it was read can have left the stamp as it was.
};

FieldWriter line_of(const ListedEntry& listed);
FieldWriter line_of(const Block& block);

class FileListReader {
 public:
  // An empty ledger.
  FileListReader() = default;
  static Result<FileListReader> over(std::deque<ListRange> ranges);
  // Nothing when the file is absent, damaged or of another version.
  static Result<std::optional<FileListReader>> open(const Path& path);
  // For a whole one that this call has just written.
  static Result<FileListReader> open_draft(const FileListWriter& draft);

  // Nothing at the end.
  const std::optional<ListedEntry>& current() const { return current_; }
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
  Status bisect_towards(std::string_view path);

  std::deque<ListRange> ranges_;  // The first is being read, and may be used up.
  int64_t read_until_ = 0;
  std::string buffer_;
  size_t used_ = 0;
  std::optional<ListedEntry> current_;
  std::optional<Block> block_;
  int64_t current_offset_ = 0;
};

}  // namespace rehome::archiving
