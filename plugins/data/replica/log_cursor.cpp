// The format is section 4.1 of https://www.sqlite.org/fileformat2.html.
#include "plugins/data/replica/log_cursor.h"

#include <bit>

#include "plugins/data/replica/place.h"
#include "plugins/lib/files/bytes.h"
#include "plugins/lib/sqlite/sqlite_database.h"

namespace rehome::replica {
namespace {

// The lowest bit is set when checksums read words as big-endian.
constexpr uint32_t wal_magic = 0x377f0682;
constexpr uint32_t known_version = 3007000;

namespace header_at {
constexpr size_t version = 4;
constexpr size_t page_size = 8;
constexpr size_t salts = 16;
constexpr size_t checksum = 24;
constexpr size_t end = 32;
}  // namespace header_at

namespace frame_at {
constexpr size_t page = 0;
constexpr size_t database_pages = 4;
constexpr size_t salts = 8;
constexpr size_t checksum = 16;
constexpr size_t content = 24;
}  // namespace frame_at

Checksum checksum_at(std::string_view bytes, size_t offset) {
  return {word_at(bytes, offset), word_at(bytes, offset + 4)};
}

bool is_page_size(uint32_t size) { return std::has_single_bit(size) && size >= 512 && size <= 65536; }

}  // namespace

void Checksum::add(std::string_view bytes, bool swapped) {
  const auto word = [&](size_t at) {
    const uint32_t native = native_word_at(bytes, at);
    return swapped ? __builtin_bswap32(native) : native;
  };
  Checksum sum = *this;
  for (size_t at = 0; at < bytes.size(); at += 8) {
    sum.first += word(at) + sum.second;
    sum.second += word(at + 4) + sum.first;
  }
  *this = sum;
}

// A restart adds one to the first salt.
bool is_next_run(int64_t salts, int64_t before) {
  const auto first = [](int64_t both) { return static_cast<uint32_t>(static_cast<uint64_t>(both) >> 32U); };
  return first(salts) == first(before) + 1;
}

// It is the log's checksum of all but the last 8 bytes, always little-endian.
bool has_page_checksum(std::string_view page) {
  const size_t end = page.size() - 8;
  Checksum checksum;
  checksum.add(page.substr(0, end), std::endian::native == std::endian::big);
  return checksum ==
         Checksum{__builtin_bswap32(word_at(page, end)), __builtin_bswap32(word_at(page, end + 4))};
}

LogCursor::LogCursor(std::string_view header)
    : page_size_(word_at(header, header_at::page_size)),
      salts_(long_at(header, header_at::salts)),
      swapped_(((word_at(header, 0) & 1U) != 0) != (std::endian::native == std::endian::big)) {
  checksum_.add(header.substr(0, header_at::checksum), swapped_);
}

Result<std::optional<LogCursor>> LogCursor::begin(const File& log) {
  const std::string header = TRY(read_part(log, 0, header_at::end));
  if (header.size() < header_at::end || (word_at(header, 0) & ~1U) != wal_magic) return std::nullopt;
  if (!is_page_size(word_at(header, header_at::page_size))) return std::nullopt;
  LogCursor cursor(header);
  if (cursor.checksum_ != checksum_at(header, header_at::checksum)) return std::nullopt;
  if (word_at(header, header_at::version) != known_version) {
    return failure(
        Code::corrupt,
        "{} has a WAL format that rehome does not know; to move it and its database as plain files, "
        "leave the database out of the app's `databases`",
        log.path());
  }
  return cursor;
}

int64_t LogCursor::content_offset(int64_t page_size, int64_t frame) {
  return int64_t{header_at::end + frame_at::content} + frame * (int64_t{frame_at::content} + page_size);
}

Result<std::optional<LogCursor::Frame>> LogCursor::next(const File& log) {
  return advance(log, OnMismatch::stop);
}

Result<std::optional<LogCursor::Frame>> LogCursor::next_unchecked(const File& log) {
  return advance(log, OnMismatch::accept);
}

Result<std::optional<LogCursor::Frame>> LogCursor::next_repaired(const File& log) {
  return advance(log, OnMismatch::repair);
}

std::string_view LogCursor::page() const { return std::string_view(previous_).substr(frame_at::content); }

Result<std::optional<LogCursor::Frame>> LogCursor::advance(const File& log, OnMismatch on_mismatch) {
  frame_.resize(frame_at::content + static_cast<size_t>(page_size_));
  const int64_t offset = content_offset(page_size_, frames_) - int64_t{frame_at::content};
  if (TRY(log.read_at(offset, frame_)) < frame_.size()) return std::nullopt;
  if (word_at(frame_, frame_at::page) == 0 || long_at(frame_, frame_at::salts) != salts_) return std::nullopt;

  const std::string_view numbers = std::string_view(frame_).substr(0, frame_at::salts);
  const std::string_view content = std::string_view(frame_).substr(frame_at::content);
  Checksum checksum = checksum_;
  checksum.add(numbers, swapped_);
  checksum.add(content, swapped_);
  const Checksum stored = checksum_at(frame_, frame_at::checksum);
  if (checksum != stored && on_mismatch == OnMismatch::stop) return std::nullopt;
  if (checksum != stored && on_mismatch == OnMismatch::repair) {
    std::string bytes;
    append_big_endian(bytes, checksum.first, 4);
    append_big_endian(bytes, checksum.second, 4);
    TRY(log.write_at(offset + int64_t{frame_at::checksum}, bytes));
  }

  // SQLCipher encrypts the same page differently each time.
  const bool repeats =
      previous_.starts_with(numbers) && (previous_.ends_with(content) || looks_encrypted(content));
  const Frame frame{word_at(frame_, frame_at::page), word_at(frame_, frame_at::database_pages), repeats,
                    checksum == stored};
  checksum_ = on_mismatch == OnMismatch::accept ? stored : checksum;
  ++frames_;
  previous_.swap(frame_);
  return frame;
}

}  // namespace rehome::replica
