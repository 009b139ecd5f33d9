#include "plugins/archive/ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace rehome::archiving {
namespace {

constexpr std::string_view heading = "rehome-ledger 1\n";
constexpr std::string_view extension = ".ledger";
constexpr int64_t chunk_size = int64_t{64} << 10U;
// The last line is the SHA-256 of all before it.
constexpr int64_t trailer_size = 2 * Digest::size + 1;

Result<std::string> read_part(const File& file, int64_t offset, int64_t length) {
  std::string bytes(static_cast<size_t>(length), '\0');
  bytes.resize(TRY(file.read_at(offset, bytes)));
  return bytes;
}

Result<bool> is_whole(const File& file, int64_t end) {
  if (end < std::ssize(heading) || TRY(read_part(file, 0, heading.size())) != heading) return false;
  Sha256 checksum;
  for (int64_t offset = 0; offset < end; offset += chunk_size) {
    checksum.update(TRY(read_part(file, offset, std::min(chunk_size, end - offset))));
  }
  return TRY(read_part(file, end, trailer_size)) == checksum.finish().str() + '\n';
}

// Digest::parse would be a third of the cost of reading a ledger, whose checksum vouches for the digits.
Digest digest_in(std::string_view hex) {
  const auto value = [](char digit) {
    return static_cast<unsigned>(digit <= '9' ? digit - '0' : digit - 'a' + 10);
  };
  Digest digest;
  for (size_t i = 0; i < Digest::size; ++i) {
    digest.raw.at(i) = static_cast<char>(value(hex[2 * i]) << 4U | value(hex[2 * i + 1]));
  }
  return digest;
}

std::optional<Block> read_block(Fields& fields) {
  Block block;
  block.index = fields.number();
  block.stored = fields.number();
  const std::string hash = fields.text();
  if (hash.size() != 2 * Digest::size || !fields.sound()) return std::nullopt;
  block.hash = digest_in(hash);
  return block;
}

std::optional<Listed> read_listed(Fields& fields) {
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

Failure changed_in_use(const Path& path) {
  return waiting(Code::unavailable, "{} changed while it was in use", path);
}

}  // namespace

LedgerWriter::LedgerWriter(File file, Path path)
    : file_(std::move(file)), path_(std::move(path)), pending_(heading) {}

Result<LedgerWriter> LedgerWriter::create(const Path& path) {
  const Path whole = std::filesystem::absolute(path);
  TRY(make_directories(whole.parent_path()));
  ::unlink(temporary_of(whole).c_str());
  File file = TRY(File::open(temporary_of(whole), O_WRONLY | O_CREAT | O_EXCL));
  return LedgerWriter(std::move(file), whole);
}

Result<LedgerWriter> LedgerWriter::create_nameless(const Path& directory) {
  TRY(make_directories(directory));
  std::string name = directory / ".ledger.XXXXXX";
  Fd fd(::mkostemp(name.data(), O_CLOEXEC));
  if (!fd || ::unlink(name.c_str()) != 0)
    return os_error(errno, "cannot create a file in", directory.native());
  const Path by_descriptor = text("/proc/self/fd/{}", fd.get());
  return LedgerWriter(File(std::move(fd), by_descriptor), Path());
}

LedgerWriter::~LedgerWriter() {
  if (file_.fd() >= 0 && !path_.empty()) ::unlink(draft().c_str());
}

Status LedgerWriter::add(const Listed& listed) {
  Line line;
  line.text("entry").number(listed.stamp.inode);
  line.number(listed.stamp.ctime.seconds)
      .number(listed.stamp.ctime.nanoseconds)
      .number(listed.settled ? 1 : 0);
  write_entry(line, listed.entry);
  return append(line);
}

Status LedgerWriter::add(const Block& block) {
  return append(Line().text("block").number(block.index).number(block.stored).text(block.hash.str()));
}

Status LedgerWriter::append(const Line& line) {
  pending_ += line.str();
  return std::ssize(pending_) < chunk_size ? Status() : flush();
}

Status LedgerWriter::flush() {
  TRY(file_.write_at(written_, pending_));
  checksum_.update(pending_);
  written_ += std::ssize(pending_);
  pending_.clear();
  return {};
}

Status LedgerWriter::close() {
  TRY(flush());
  return file_.write_at(written_, checksum_.finish().str() + '\n');
}

Status LedgerWriter::publish() {
  TRY(file_.sync());
  if (::rename(draft().c_str(), path_.c_str()) != 0) return os_error(errno, "cannot replace", path_.native());
  return sync_directory(path_.parent_path());
}

Result<std::optional<LedgerReader>> LedgerReader::open(const Path& path) {
  Result<File> file = File::open(path, O_RDONLY);
  if (failed_with(file, Code::not_found)) return std::nullopt;
  LedgerReader reader;
  reader.file_ = TRY(std::move(file));
  reader.offset_ = heading.size();
  reader.end_ = TRY(reader.file_->status()).st_size - trailer_size;
  if (!TRY(is_whole(*reader.file_, reader.end_))) return std::nullopt;
  TRY(reader.next_block());
  TRY(reader.next());
  return reader;
}

Result<LedgerReader> LedgerReader::open_draft(const LedgerWriter& writer) {
  std::optional<LedgerReader> reader = TRY(open(writer.draft()));
  if (!reader) return changed_in_use(writer.draft());
  return std::move(*reader);
}

// Empty at the end.
Result<std::string_view> LedgerReader::next_line() {
  size_t feed = buffer_.find('\n', used_);
  while (feed == std::string::npos) {
    if (offset_ == end_) return std::string_view();
    const std::string more = TRY(read_part(*file_, offset_, std::min(chunk_size, end_ - offset_)));
    if (more.empty()) return changed_in_use(file_->path());
    offset_ += std::ssize(more);
    buffer_.erase(0, std::exchange(used_, 0)).append(more);
    feed = buffer_.find('\n');
  }
  const size_t start = std::exchange(used_, feed + 1);
  return std::string_view(buffer_).substr(start, feed - start);
}

Status LedgerReader::next_block() {
  block_.reset();
  if (following_) return {};
  Fields fields(TRY(next_line()));
  if (!fields.more()) return {};
  if (fields.text() == "block") {
    block_ = read_block(fields);
  } else {
    following_ = read_listed(fields);
  }
  if (!block_ && !following_) return changed_in_use(file_->path());
  return {};
}

Status LedgerReader::next() {
  while (block_) TRY(next_block());
  current_ = std::exchange(following_, std::nullopt);
  return next_block();
}

Path ledger_path(const Path& directory, std::string_view round) {
  return directory / std::string(round).append(extension);
}

Status remove_ledgers_but(const Path& directory, const std::vector<Path>& kept) {
  for (const std::string& name : TRY(list_directory(directory))) {
    const bool is_kept = std::find(kept.begin(), kept.end(), directory / name) != kept.end();
    // Drafts that a crash left go too. One that a power loss brings back is still true, and goes next time.
    if (is_kept || name.find(extension) == std::string::npos) continue;
    if (::unlink((directory / name).c_str()) != 0)
      return os_error(errno, "cannot remove", (directory / name).native());
  }
  return {};
}

}  // namespace rehome::archiving
