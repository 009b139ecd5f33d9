#include "plugins/data/archive/ledger.h"

#include <algorithm>

#include "plugins/data/archive/paths.h"

namespace rehome::archiving {
namespace {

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
