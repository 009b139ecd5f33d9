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
constexpr std::string_view extension = ".ledger";
constexpr int64_t piece_size = int64_t{64} << 10U;
// The last line is the SHA-256 of all before it.
constexpr int64_t trailer_size = 2 * Digest::size + 1;

// A second name of the base, which so lasts as long as the patch.
Path base_of(const Path& patch) { return patch.native() + ".base"; }

Result<std::string> read_piece(const File& file, int64_t offset, int64_t length) {
  std::string bytes(static_cast<size_t>(length), '\0');
  bytes.resize(TRY(file.read_at(offset, bytes)));
  return bytes;
}

// As one span, and not yet checked.
Result<std::optional<LedgerFile>> open_frame(const Path& path) {
  Result<File> opened = File::open(path, O_RDONLY);
  if (failed_with(opened, Code::not_found)) return std::nullopt;
  const auto file = std::make_shared<const File>(TRY(std::move(opened)));
  const int64_t end = TRY(file->status()).st_size - trailer_size;
  const std::string heading = TRY(read_piece(*file, 0, heading_size));
  if (end < heading_size || (heading != whole_heading && heading != patch_heading)) return std::nullopt;
  std::string trailer = TRY(read_piece(*file, end, trailer_size));
  if (!trailer.ends_with('\n')) return std::nullopt;
  trailer.pop_back();
  return LedgerFile{{{file, {heading_size, end - heading_size}}}, path, trailer, heading == patch_heading};
}

Result<std::optional<LedgerFile>> open_checked(const Path& path) {
  std::optional<LedgerFile> ledger = TRY(open_frame(path));
  if (!ledger) return std::nullopt;
  const Span& all = ledger->spans.front();
  Sha256 checksum;
  for (int64_t offset = 0; offset < all.extent.end(); offset += piece_size)
    checksum.update(TRY(read_piece(*all.file, offset, std::min(piece_size, all.extent.end() - offset))));
  if (checksum.finish().str() != ledger->checksum) return std::nullopt;
  return ledger;
}

Result<std::optional<LedgerFile>> lay_over_base(LedgerFile patch) {
  const std::optional<LedgerFile> base = TRY(open_checked(base_of(patch.path)));
  const Span all = std::exchange(patch.spans, {}).front();
  const std::string lines = TRY(read_piece(*all.file, all.extent.offset, all.extent.length));
  if (!base || base->is_patch || !lines.starts_with(text("base {}\n", base->checksum))) return std::nullopt;
  const Span& whole = base->spans.front();
  for (size_t at = lines.find('\n') + 1; at < lines.size();) {
    const std::string_view line = std::string_view(lines).substr(at, lines.find('\n', at) - at);
    if (Fields fields(line); fields.text() == "keep") {
      const int64_t offset = fields.number(whole.extent.offset, whole.extent.end());
      patch.spans.push_back({whole.file, {offset, fields.number(0, whole.extent.end() - offset)}});
      if (!fields.sound()) return std::nullopt;
    } else {
      if (patch.spans.empty() || patch.spans.back().file != all.file)
        patch.spans.push_back({all.file, {all.extent.offset + static_cast<int64_t>(at), 0}});
      patch.spans.back().extent.length += std::ssize(line) + 1;
    }
    at += line.size() + 1;
  }
  return patch;
}

constexpr int64_t chunk_size = int64_t{16} << 10U;
constexpr std::string_view block_word = "block ";

std::optional<Block> read_block(Fields fields) {
  Block block;
  block.index = fields.number();
  block.stored = fields.number();
  const Result<Digest> hash = Digest::parse(fields.text());
  if (!hash || !fields.sound()) return std::nullopt;
  block.hash = *hash;
  return block;
}

std::optional<Listed> read_listed(Fields fields) {
  if (fields.text() != "entry") return std::nullopt;
  Listed listed;
  listed.stamp.inode = fields.number(Fields::least);
  listed.stamp.ctime.seconds = fields.number(Fields::least);
  listed.stamp.ctime.nanoseconds = fields.number();
  listed.settled = fields.number() != 0;
  std::optional<Entry> entry = read_entry(fields);
  if (!entry) return std::nullopt;
  listed.entry = std::move(*entry);
  return listed;
}

Result<std::string> read_chunk(const Span& span, int64_t offset) {
  std::string bytes(static_cast<size_t>(std::min(chunk_size, span.extent.end() - offset)), '\0');
  if (TRY(span.file->read_at(offset, bytes)) < bytes.size()) return changed_in_use(span.file->path());
  return bytes;
}

// Where the first entry after `offset` begins, if that is near and it comes before `path`.
Result<std::optional<int64_t>> earlier_entry_after(const Span& span, int64_t offset, std::string_view path) {
  const std::string bytes = TRY(read_chunk(span, offset));
  const size_t feed = bytes.find("\nentry ");
  const size_t end = feed == std::string::npos ? feed : bytes.find('\n', feed + 1);
  if (end == std::string::npos) return std::nullopt;
  const std::optional<Listed> listed =
      read_listed(Fields(std::string_view(bytes).substr(feed + 1, end - feed - 1)));
  if (!listed || !comes_before(listed->entry.path, path)) return std::nullopt;
  return offset + static_cast<int64_t>(feed) + 1;
}

}  // namespace

Result<std::optional<LedgerFile>> LedgerFile::open(const Path& path) {
  std::optional<LedgerFile> ledger = TRY(open_checked(path));
  if (ledger && ledger->is_patch) return lay_over_base(std::move(*ledger));
  return ledger;
}

Result<std::optional<LedgerFile>> LedgerFile::open_known(const Path& path, const std::string& identity) {
  std::optional<LedgerFile> ledger = TRY(open_frame(path));
  if (!ledger || TRY(identity_of(*ledger->spans.front().file)) != identity) return std::nullopt;
  return ledger;
}

Result<std::string> identity_of(const File& ledger) {
  const struct stat status = TRY(ledger.status());
  return text("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

LedgerDraft::LedgerDraft(File file, Path path, const LedgerFile* base)
    : file_(std::move(file)),
      path_(std::move(path)),
      base_(base != nullptr ? base->path : Path()),
      pending_(base != nullptr ? text("{}base {}\n", patch_heading, base->checksum)
                               : std::string(whole_heading)) {}

Result<LedgerDraft> LedgerDraft::create(const Path& path, const LedgerFile* base) {
  const Path whole = std::filesystem::absolute(path);
  TRY(make_directories(whole.parent_path()));
  ::unlink(temporary_of(whole).c_str());
  File file = TRY(File::open(temporary_of(whole), O_WRONLY | O_CREAT | O_EXCL));
  return LedgerDraft(std::move(file), whole, base);
}

Result<LedgerDraft> LedgerDraft::create_nameless(const Path& directory) {
  TRY(make_directories(directory));
  std::string name = directory / ".ledger.XXXXXX";
  Fd fd(::mkostemp(name.data(), O_CLOEXEC));
  if (!fd || ::unlink(name.c_str()) != 0)
    return os_error(errno, "cannot create a file in", directory.native());
  const Path by_descriptor = text("/proc/self/fd/{}", fd.get());
  return LedgerDraft(File(std::move(fd), by_descriptor), Path(), nullptr);
}

LedgerDraft::~LedgerDraft() {
  if (file_.fd() >= 0 && !path_.empty()) ::unlink(file_.path().c_str());
}

Status LedgerDraft::append(const Line& line) {
  end_kept_range();
  pending_ += line.str();
  return std::ssize(pending_) < piece_size ? Status() : flush();
}

void LedgerDraft::keep(const Extent& lines) {
  if (lines.offset != kept_.end()) end_kept_range();
  if (kept_.length == 0) kept_.offset = lines.offset;
  kept_.length += lines.length;
}

void LedgerDraft::end_kept_range() {
  if (kept_.length > 0) pending_ += Line().text("keep").number(kept_.offset).number(kept_.length).str();
  kept_ = {};
}

Status LedgerDraft::flush() {
  TRY(file_.write_at(written_, pending_));
  checksum_.update(pending_);
  written_ += std::ssize(pending_);
  pending_.clear();
  return {};
}

Status LedgerDraft::close() {
  end_kept_range();
  TRY(flush());
  return file_.write_at(written_, checksum_.finish().str() + '\n');
}

Status LedgerDraft::publish() {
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

Failure changed_in_use(const Path& ledger) {
  return waiting(Code::unavailable, "{} changed while it was in use", ledger);
}

Path ledger_path(const Path& directory, std::string_view round) {
  return directory / std::string(round).append(extension);
}

Status remove_ledgers_but(const Path& directory, const std::vector<Path>& kept) {
  for (const std::string& name : TRY(list_directory(directory))) {
    const Path path = directory / name;
    const bool is_kept =
        std::ranges::any_of(kept, [&](const Path& each) { return path == each || path == base_of(each); });
    // Drafts that a crash left go too. One that a power loss brings back is still true, and goes next time.
    if (is_kept || name.find(extension) == std::string::npos) continue;
    if (::unlink(path.c_str()) != 0) return os_error(errno, "cannot remove", path.native());
  }
  return {};
}

Line line_of(const Listed& listed) {
  Line line;
  line.text("entry").number(listed.stamp.inode);
  line.number(listed.stamp.ctime.seconds)
      .number(listed.stamp.ctime.nanoseconds)
      .number(listed.settled ? 1 : 0);
  write_entry(line, listed.entry);
  return line;
}

Line line_of(const Block& block) {
  Line line;
  line.text("block").number(block.index).number(block.stored).text(block.hash.str());
  return line;
}

Result<LedgerReader> LedgerReader::over(std::deque<Span> spans) {
  LedgerReader reader;
  if (!spans.empty()) reader.read_until_ = spans.front().extent.offset;
  reader.spans_ = std::move(spans);
  TRY(reader.next());
  return reader;
}

Result<std::optional<LedgerReader>> LedgerReader::open(const Path& path) {
  std::optional<LedgerFile> file = TRY(LedgerFile::open(path));
  if (!file) return std::nullopt;
  return TRY(over(std::move(file->spans)));
}

Result<LedgerReader> LedgerReader::open_draft(const LedgerDraft& draft) {
  std::optional<LedgerReader> reader = TRY(open(draft.file().path()));
  if (!reader) return changed_in_use(draft.file().path());
  return std::move(*reader);
}

// The next line, which is empty at the end.
Result<std::string_view> LedgerReader::peek() {
  size_t feed = buffer_.find('\n', used_);
  while (feed == std::string::npos && !spans_.empty()) {
    if (read_until_ < spans_.front().extent.end()) {
      const std::string more = TRY(read_chunk(spans_.front(), read_until_));
      read_until_ += std::ssize(more);
      feed = buffer_.erase(0, std::exchange(used_, 0)).append(more).find('\n');
    } else if (spans_.size() > 1) {
      spans_.pop_front();
      read_until_ = spans_.front().extent.offset;
    } else {
      break;
    }
  }
  return feed == std::string::npos ? "" : std::string_view(buffer_).substr(used_, feed - used_);
}

Status LedgerReader::next_block() {
  block_.reset();
  const std::string_view line = TRY(peek());
  if (!line.starts_with(block_word)) return {};
  used_ += line.size() + 1;
  block_ = read_block(Fields(line.substr(block_word.size())));
  return block_ ? Status() : changed_in_use(spans_.front().file->path());
}

Status LedgerReader::next() {
  std::string_view line = TRY(peek());
  for (; line.starts_with(block_word); line = TRY(peek())) used_ += line.size() + 1;
  current_offset_ = line_offset();
  current_.reset();
  if (!line.empty()) {
    used_ += line.size() + 1;
    current_ = read_listed(Fields(line));
    if (!current_) return changed_in_use(spans_.front().file->path());
  }
  return next_block();
}

// Bisects the rest of the span. It may stop short, as among the blocks of a large file, but never too late.
Status LedgerReader::leap_towards(std::string_view path) {
  const Span& span = spans_.front();
  std::optional<int64_t> found;
  for (int64_t low = read_until_, high = span.extent.end(); high - low > chunk_size;) {
    const int64_t middle = low + (high - low) / 2;
    const std::optional<int64_t> earlier = TRY(earlier_entry_after(span, middle, path));
    if (earlier) found = earlier;
    (earlier ? low : high) = middle;
  }
  if (!found) return {};
  read_until_ = *found;
  buffer_.clear();
  used_ = 0;
  return {};
}

Status LedgerReader::skip_to(std::string_view path) {
  for (size_t leapt_in = 0; current_ && comes_before(current_->entry.path, path);) {
    if (std::exchange(leapt_in, spans_.size()) != spans_.size()) TRY(leap_towards(path));
    TRY(next());
  }
  return {};
}

}  // namespace rehome::archiving
