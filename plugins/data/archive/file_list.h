// A file list is a local file that lists a tree's entries in walk order, each file with the hashes of its
// blocks. A sender keeps one for each round, to find what has changed since. A receiver keeps one for its
// staged tree, and a digest's cache is one too. Lists are written and read as streams, so comparing a tree
// with one takes no memory per entry.
//
// A whole list holds all its lines. A patch holds only new lines, and refers to ranges of a whole list, its
// base, for the rest. So writing a patch costs only as much as has changed.
//
// On disk a file list is called a ledger. docs/formats-files.md defines the format. None of the classes is
// thread-safe.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "plugins/data/archive/blocks.h"
#include "plugins/data/archive/entry.h"
#include "plugins/data/archive/fields.h"

namespace rehome::archiving {

// A range of whole lines in a file. The first line is an entry.
struct ListRange {
  std::shared_ptr<const File> file;
  Extent extent;
};

// An open file list, as the ranges that make up its lines.
struct StoredFileList {
  // Verifies the checksum. Returns nothing if the list is absent, damaged or of an unknown version.
  static Result<std::optional<StoredFileList>> open(const Path& path);
  // Opens a whole list that this process wrote, without reading it to verify the checksum. Returns nothing
  // unless the file still has that `identity`.
  static Result<std::optional<StoredFileList>> open_known(const Path& path, const std::string& identity);

  std::deque<ListRange> ranges;
  Path path;
  std::string checksum;
  bool is_patch = false;
};

// Returns a string that changes whenever the file is written or replaced.
Result<std::string> identity_of(const File& file_list);

// Writes a list to a temporary file, which the destructor deletes unless it was published.
class FileListWriter {
 public:
  // publish() will rename the list to `path`. If `base` is given, it must be a whole list, and the new list
  // is a patch over it.
  static Result<FileListWriter> create(const Path& path, const StoredFileList* base = nullptr);
  // Creates a list that cannot be published, and of which a crash leaves nothing behind.
  static Result<FileListWriter> create_nameless(const Path& directory);
  FileListWriter(FileListWriter&&) noexcept = default;
  FileListWriter& operator=(FileListWriter&&) = delete;
  FileListWriter(const FileListWriter&) = delete;
  FileListWriter& operator=(const FileListWriter&) = delete;
  ~FileListWriter();

  bool is_patch() const { return !base_.empty(); }
  // For a whole list: the offset at which the next line will begin.
  int64_t size() const { return written_ + std::ssize(pending_); }
  const File& file() const { return file_; }

  Status append(const FieldWriter& line);
  // For a patch: includes a range of the base's lines.
  void keep(const Extent& lines);
  // Writes the checksum, after which the list can be read. Nothing more may be appended.
  Status close();
  // Durably replaces the list at `path`. Call close() first.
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

// The error for a list that turns out to be unreadable after it was opened.
Failure changed_in_use(const Path& file_list);

// Returns the path of a round's list in `directory`.
Path file_list_path(const Path& directory, std::string_view round);
// Deletes the other lists in `directory`, but not the bases of those kept. The deletions are not synced.
Status remove_file_lists_except(const Path& directory, const std::vector<Path>& kept);

// Together with an entry's size and mtime, this shows that a file has not changed. It leaves out the device
// number, which a reboot may change.
struct FileStamp {
  int64_t inode = 0;
  FileTime ctime;

  bool operator==(const FileStamp&) const = default;
};

struct ListedEntry {
  Entry entry;
  FileStamp stamp;
  // Any change to the file since it was read is sure to have changed its stamp. See settled.h.
  bool settled = false;
};

// These return the lines to append to a list. A file's blocks follow its entry.
FieldWriter line_of(const ListedEntry& listed);
FieldWriter line_of(const Block& block);

// A cursor over a list's entries and the blocks of each. It starts at the first entry.
class FileListReader {
 public:
  // Makes a reader of an empty list.
  FileListReader() = default;
  static Result<FileListReader> over(std::deque<ListRange> ranges);
  // Returns nothing if the list is absent, damaged or of an unknown version.
  static Result<std::optional<FileListReader>> open(const Path& path);
  // Opens a whole list that has been closed but not published.
  static Result<FileListReader> open_draft(const FileListWriter& draft);

  // The current entry, or nothing at the end.
  const std::optional<ListedEntry>& current() const { return current_; }
  // The current block of that entry, or nothing after its last one.
  const std::optional<Block>& block() const { return block_; }
  // For a whole list: the offset of the current entry, or of the end of the lines.
  int64_t offset() const { return current_offset_; }

  Status next();
  Status next_block();
  // Advances to the first entry that does not come before `path`. It bisects, so it reads little in between.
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
