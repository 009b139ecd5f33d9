#include "plugins/data/archive/file_list.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "plugins/data/archive/paths.h"

namespace rehome::archiving {
namespace {

constexpr std::string_view whole_heading = "rehome-ledger 1\n";
constexpr std::string_view patch_heading = "rehome-ledger 2\n";
constexpr int64_t heading_size = whole_heading.size();
constexpr std::string_view file_list_extension = ".ledger";
constexpr int64_t piece_size = int64_t{64} << 10U;
// The last line is the SHA-256 of all before it.
constexpr int64_t trailer_size = 2 * Digest::size + 1;

// A patch's base is hard-linked under this name, so that it lasts as long as the patch.
Path base_of(const Path& patch) { return patch.native() + ".base"; }

Result<std::string> read_piece(const File& file, int64_t offset, int64_t length) {
  std::string bytes(static_cast<size_t>(length), '\0');
  bytes.resize(TRY(file.read_at(offset, bytes)));
  return bytes;
}

// Returns all lines as one range, without verifying the checksum.
Result<std::optional<StoredFileList>> open_frame(const Path& path) {
  Result<File> opened = File::open(path, O_RDONLY);
  if (failed_with(opened, Code::not_found)) return std::nullopt;
  const auto file = std::make_shared<const File>(TRY(std::move(opened)));
  const int64_t end = TRY(file->status()).st_size - trailer_size;
  const std::string first_line = TRY(read_piece(*file, 0, heading_size));
  if (end < heading_size || (first_line != whole_heading && first_line != patch_heading)) return std::nullopt;
  std::string trailer = TRY(read_piece(*file, end, trailer_size));
  if (!trailer.ends_with('\n')) return std::nullopt;
  trailer.pop_back();
  return StoredFileList{
      {{file, {heading_size, end - heading_size}}}, path, trailer, first_line == patch_heading};
}

Result<std::optional<StoredFileList>> open_checked(const Path& path) {
  std::optional<StoredFileList> file_list = TRY(open_frame(path));
  if (!file_list) return std::nullopt;
  const ListRange& all = file_list->ranges.front();
  Sha256 checksum;
  for (int64_t offset = 0; offset < all.extent.end(); offset += piece_size)
    checksum.update(TRY(read_piece(*all.file, offset, std::min(piece_size, all.extent.end() - offset))));
  if (checksum.finish().str() != file_list->checksum) return std::nullopt;
  return file_list;
}

Result<std::optional<StoredFileList>> lay_over_base(StoredFileList patch) {
  const std::optional<StoredFileList> base = TRY(open_checked(base_of(patch.path)));
  const ListRange all = std::exchange(patch.ranges, {}).front();
  const std::string lines = TRY(read_piece(*all.file, all.extent.offset, all.extent.length));
  if (!base || base->is_patch || !lines.starts_with(text("base {}\n", base->checksum))) return std::nullopt;
  const ListRange& whole = base->ranges.front();
  for (size_t at = lines.find('\n') + 1; at < lines.size();) {
    const std::string_view line = std::string_view(lines).substr(at, lines.find('\n', at) - at);
    if (FieldReader fields(line); fields.text() == "keep") {
      const int64_t offset = fields.number(whole.extent.offset, whole.extent.end());
      patch.ranges.push_back({whole.file, {offset, fields.number(0, whole.extent.end() - offset)}});
      if (!fields.is_valid()) return std::nullopt;
    } else {
      if (patch.ranges.empty() || patch.ranges.back().file != all.file)
        patch.ranges.push_back({all.file, {all.extent.offset + static_cast<int64_t>(at), 0}});
      patch.ranges.back().extent.length += std::ssize(line) + 1;
    }
    at += line.size() + 1;
  }
  return patch;
}

constexpr int64_t chunk_size = int64_t{16} << 10U;
constexpr std::string_view block_word = "block ";

std::optional<Block> read_block(FieldReader fields) {
  Block block;
  block.index = fields.number();
  block.stored = fields.number();
  const Result<Digest> hash = Digest::parse(fields.text());
  if (!hash || !fields.is_valid()) return std::nullopt;
  block.hash = *hash;
  return block;
}

std::optional<ListedEntry> read_listed(FieldReader fields) {
  if (fields.text() != "entry") return std::nullopt;
  ListedEntry listed;
  listed.stamp.inode = fields.number(FieldReader::least);
  listed.stamp.ctime.seconds = fields.number(FieldReader::least);
  listed.stamp.ctime.nanoseconds = fields.number();
  listed.settled = fields.number() != 0;
  std::optional<Entry> entry = read_entry(fields);
  if (!entry) return std::nullopt;
  listed.entry = std::move(*entry);
  return listed;
}

Result<std::string> read_chunk(const ListRange& range, int64_t offset) {
  std::string bytes(static_cast<size_t>(std::min(chunk_size, range.extent.end() - offset)), '\0');
  if (TRY(range.file->read_at(offset, bytes)) < bytes.size()) return changed_in_use(range.file->path());
  return bytes;
}

// Returns the offset of the first entry after `offset`, if it is within one chunk and comes before `path`.
Result<std::optional<int64_t>> earlier_entry_after(const ListRange& range, int64_t offset,
                                                   std::string_view path) {
  const std::string bytes = TRY(read_chunk(range, offset));
  const size_t feed = bytes.find("\nentry ");
  const size_t end = feed == std::string::npos ? feed : bytes.find('\n', feed + 1);
  if (end == std::string::npos) return std::nullopt;
  const std::optional<ListedEntry> listed =
      read_listed(FieldReader(std::string_view(bytes).substr(feed + 1, end - feed - 1)));
  if (!listed || !comes_before(listed->entry.path, path)) return std::nullopt;
  return offset + static_cast<int64_t>(feed) + 1;
}

}  // namespace

Result<std::optional<StoredFileList>> StoredFileList::open(const Path& path) {
  std::optional<StoredFileList> file_list = TRY(open_checked(path));
  if (file_list && file_list->is_patch) return lay_over_base(std::move(*file_list));
  return file_list;
}

Result<std::optional<StoredFileList>> StoredFileList::open_known(const Path& path,
                                                                 const std::string& identity) {
  std::optional<StoredFileList> file_list = TRY(open_frame(path));
  if (!file_list || TRY(identity_of(*file_list->ranges.front().file)) != identity) return std::nullopt;
  return file_list;
}

Result<std::string> identity_of(const File& file_list) {
  const struct stat status = TRY(file_list.status());
  return text("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

FileListWriter::FileListWriter(File file, Path path, const StoredFileList* base)
    : file_(std::move(file)),
      path_(std::move(path)),
      base_(base != nullptr ? base->path : Path()),
      pending_(base != nullptr ? text("{}base {}\n", patch_heading, base->checksum)
                               : std::string(whole_heading)) {}

Result<FileListWriter> FileListWriter::create(const Path& path, const StoredFileList* base) {
  const Path whole = std::filesystem::absolute(path);
  TRY(make_directories(whole.parent_path()));
  ::unlink(temporary_of(whole).c_str());
  File file = TRY(File::open(temporary_of(whole), O_WRONLY | O_CREAT | O_EXCL));
  return FileListWriter(std::move(file), whole, base);
}

Result<FileListWriter> FileListWriter::create_nameless(const Path& directory) {
  TRY(make_directories(directory));
  std::string name = directory / ".ledger.XXXXXX";
  Fd fd(::mkostemp(name.data(), O_CLOEXEC));
  if (!fd || ::unlink(name.c_str()) != 0)
    return os_error(errno, "cannot create a file in", directory.native());
  const Path by_descriptor = text("/proc/self/fd/{}", fd.get());
  return FileListWriter(File(std::move(fd), by_descriptor), Path(), nullptr);
}

FileListWriter::~FileListWriter() {
  if (file_.fd() >= 0 && !path_.empty()) ::unlink(file_.path().c_str());
}

Status FileListWriter::append(const FieldWriter& line) {
  end_kept_range();
  pending_ += line.str();
  return std::ssize(pending_) < piece_size ? Status() : flush();
}

void FileListWriter::keep(const Extent& lines) {
  if (lines.offset != kept_.end()) end_kept_range();
  if (kept_.length == 0) kept_.offset = lines.offset;
  kept_.length += lines.length;
}

void FileListWriter::end_kept_range() {
  if (kept_.length > 0)
    pending_ += FieldWriter().text("keep").number(kept_.offset).number(kept_.length).str();
  kept_ = {};
}

Status FileListWriter::flush() {
  TRY(file_.write_at(written_, pending_));
  checksum_.update(pending_);
  written_ += std::ssize(pending_);
  pending_.clear();
  return {};
}

Status FileListWriter::close() {
  end_kept_range();
  TRY(flush());
  return file_.write_at(written_, checksum_.finish().str() + '\n');
}

Status FileListWriter::publish() {
  if (is_patch()) {
    ::unlink(base_of(path_).c_str());
    if (::link(base_.c_str(), base_of(path_).c_str()) != 0)
      return os_error(errno, "cannot link", base_.native());
  }
  TRY(file_.sync());
  if (::rename(file_.path().c_str(), path_.c_str()) != 0)
    return os_error(errno, "cannot replace", path_.native());
  return sync_directory(path_.parent_path());
}

Failure changed_in_use(const Path& file_list) {
  return waiting(Code::unavailable, "{} changed while it was in use", file_list);
}

Path file_list_path(const Path& directory, std::string_view round) {
  return directory / std::string(round).append(file_list_extension);
}

Status remove_file_lists_except(const Path& directory, const std::vector<Path>& kept) {
  for (const std::string& name : TRY(list_directory(directory))) {
    const Path path = directory / name;
    const bool is_kept =
        std::ranges::any_of(kept, [&](const Path& each) { return path == each || path == base_of(each); });
    // This also deletes temporary files that a crash left. A list that a power loss brings back is still
    // correct, and is deleted next time.
    if (is_kept || name.find(file_list_extension) == std::string::npos) continue;
    if (::unlink(path.c_str()) != 0) return os_error(errno, "cannot remove", path.native());
  }
  return {};
}

FieldWriter line_of(const ListedEntry& listed) {
  FieldWriter line;
  line.text("entry").number(listed.stamp.inode);
  line.number(listed.stamp.ctime.seconds)
      .number(listed.stamp.ctime.nanoseconds)
      .number(listed.settled ? 1 : 0);
  write_entry(line, listed.entry);
  return line;
}

FieldWriter line_of(const Block& block) {
  FieldWriter line;
  line.text("block").number(block.index).number(block.stored).text(block.hash.str());
  return line;
}

Result<FileListReader> FileListReader::over(std::deque<ListRange> ranges) {
  FileListReader reader;
  if (!ranges.empty()) reader.read_until_ = ranges.front().extent.offset;
  reader.ranges_ = std::move(ranges);
  TRY(reader.next());
  return reader;
}

Result<std::optional<FileListReader>> FileListReader::open(const Path& path) {
  std::optional<StoredFileList> file = TRY(StoredFileList::open(path));
  if (!file) return std::nullopt;
  return TRY(over(std::move(file->ranges)));
}

Result<FileListReader> FileListReader::open_draft(const FileListWriter& draft) {
  std::optional<FileListReader> reader = TRY(open(draft.file().path()));
  if (!reader) return changed_in_use(draft.file().path());
  return std::move(*reader);
}

// Returns the next line without consuming it, or an empty one at the end.
Result<std::string_view> FileListReader::peek() {
  size_t feed = buffer_.find('\n', used_);
  while (feed == std::string::npos && !ranges_.empty()) {
    if (read_until_ < ranges_.front().extent.end()) {
      const std::string more = TRY(read_chunk(ranges_.front(), read_until_));
      read_until_ += std::ssize(more);
      feed = buffer_.erase(0, std::exchange(used_, 0)).append(more).find('\n');
    } else if (ranges_.size() > 1) {
      ranges_.pop_front();
      read_until_ = ranges_.front().extent.offset;
    } else {
      break;
    }
  }
  return feed == std::string::npos ? "" : std::string_view(buffer_).substr(used_, feed - used_);
}

Status FileListReader::next_block() {
  block_.reset();
  const std::string_view line = TRY(peek());
  if (!line.starts_with(block_word)) return {};
  used_ += line.size() + 1;
  block_ = read_block(FieldReader(line.substr(block_word.size())));
  return block_ ? Status() : changed_in_use(ranges_.front().file->path());
}

Status FileListReader::next() {
  std::string_view line = TRY(peek());
  for (; line.starts_with(block_word); line = TRY(peek())) used_ += line.size() + 1;
  current_offset_ = line_offset();
  current_.reset();
  if (!line.empty()) {
    used_ += line.size() + 1;
    current_ = read_listed(FieldReader(line));
    if (!current_) return changed_in_use(ranges_.front().file->path());
  }
  return next_block();
}

// Bisects the rest of the current range. It may stop early, for example among the blocks of a large file, but
// never goes past `path`.
Status FileListReader::bisect_towards(std::string_view path) {
  const ListRange& range = ranges_.front();
  std::optional<int64_t> found;
  for (int64_t low = read_until_, high = range.extent.end(); high - low > chunk_size;) {
    const int64_t middle = low + (high - low) / 2;
    const std::optional<int64_t> earlier = TRY(earlier_entry_after(range, middle, path));
    if (earlier) found = earlier;
    (earlier ? low : high) = middle;
  }
  if (!found) return {};
  read_until_ = *found;
  buffer_.clear();
  used_ = 0;
  return {};
}

Status FileListReader::skip_to(std::string_view path) {
  for (size_t bisected_in = 0; current_ && comes_before(current_->entry.path, path);) {
    if (std::exchange(bisected_in, ranges_.size()) != ranges_.size()) TRY(bisect_towards(path));
    TRY(next());
  }
  return {};
}

}  // namespace rehome::archiving
