// The WAL format is section 4.1 of https://www.sqlite.org/fileformat2.html. The index format is section 2.1
// of https://www.sqlite.org/walformat.html.
#include "plugins/data/replica/wal/wal_format.h"

#include <bit>

#include "plugins/data/replica/wal/database_location.h"
#include "plugins/lib/files/bytes.h"
#include "plugins/lib/sqlite/sqlite_files.h"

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

WalChecksum checksum_at(std::string_view bytes, size_t offset) {
  return {word_at(bytes, offset), word_at(bytes, offset + 4)};
}

bool is_page_size(uint32_t size) { return std::has_single_bit(size) && size >= 512 && size <= 65536; }

namespace index_at {
constexpr size_t commits = 8;
constexpr size_t initialised = 12;
constexpr size_t page_size = 14;
constexpr size_t frames = 16;
constexpr size_t database_pages = 20;
constexpr size_t frame_checksum = 24;
constexpr size_t salts = 32;
constexpr size_t checksum = 40;
constexpr size_t copy = 48;
constexpr size_t backfilled = 96;
constexpr size_t marks = 100;
constexpr size_t attempted = 128;
constexpr size_t end = 136;
}  // namespace index_at

WalChecksum native_checksum_at(std::string_view head, size_t offset) {
  return {native_word_at(head, offset), native_word_at(head, offset + 4)};
}

bool is_valid_index_head(std::string_view head) {
  WalChecksum checksum;
  checksum.add(head.substr(0, index_at::checksum), false);
  return native_word_at(head, 0) == known_version && head[index_at::initialised] != 0 &&
         head.substr(0, index_at::copy) == head.substr(index_at::copy, index_at::copy) &&
         checksum == native_checksum_at(head, index_at::checksum);
}

int64_t page_size_in(std::string_view head) {
  uint16_t stored = 0;
  std::memcpy(&stored, &head[index_at::page_size], sizeof stored);
  return stored == 1 ? 65536 : stored;
}

WalIndex parse_index_head(std::string_view head) {
  if (head.size() < index_at::end) return {};
  WalIndex index{.valid = is_valid_index_head(head),
                 .end = {long_at(head, index_at::salts), native_word_at(head, index_at::frames)},
                 .checksum = native_checksum_at(head, index_at::frame_checksum),
                 .commits = native_word_at(head, index_at::commits),
                 .database_size = page_size_in(head) * native_word_at(head, index_at::database_pages),
                 .backfilled = native_word_at(head, index_at::backfilled),
                 .attempted = native_word_at(head, index_at::attempted)};
  for (size_t slot = 0; slot < index.marks.size(); ++slot) {
    index.marks[slot] = native_word_at(head, index_at::marks + 4 * slot);
  }
  return index;
}

}  // namespace

void WalChecksum::add(std::string_view bytes, bool swapped) {
  const auto word = [&](size_t at) {
    const uint32_t native = native_word_at(bytes, at);
    return swapped ? __builtin_bswap32(native) : native;
  };
  WalChecksum sum = *this;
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

// The checksum VFS uses the WAL's algorithm on all but the last 8 bytes, always little-endian.
bool has_page_checksum(std::string_view page) {
  const size_t end = page.size() - 8;
  WalChecksum checksum;
  checksum.add(page.substr(0, end), std::endian::native == std::endian::big);
  return checksum ==
         WalChecksum{__builtin_bswap32(word_at(page, end)), __builtin_bswap32(word_at(page, end + 4))};
}

WalCursor::WalCursor(std::string_view header)
    : page_size_(word_at(header, header_at::page_size)),
      salts_(long_at(header, header_at::salts)),
      swapped_(((word_at(header, 0) & 1U) != 0) != (std::endian::native == std::endian::big)) {
  checksum_.add(header.substr(0, header_at::checksum), swapped_);
}

Result<std::optional<WalCursor>> WalCursor::begin(const File& log) {
  const std::string header = TRY(read_part(log, 0, header_at::end));
  if (header.size() < header_at::end || (word_at(header, 0) & ~1U) != wal_magic) return std::nullopt;
  if (!is_page_size(word_at(header, header_at::page_size))) return std::nullopt;
  WalCursor cursor(header);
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

int64_t WalCursor::content_offset(int64_t page_size, int64_t frame) {
  return int64_t{header_at::end + frame_at::content} + frame * (int64_t{frame_at::content} + page_size);
}

std::string_view WalCursor::page() const { return std::string_view(previous_).substr(frame_at::content); }

Result<std::optional<WalCursor::Frame>> WalCursor::next(const File& log, OnMismatch on_mismatch) {
  frame_.resize(frame_at::content + static_cast<size_t>(page_size_));
  const int64_t offset = content_offset(page_size_, frames_) - int64_t{frame_at::content};
  if (TRY(log.read_at(offset, frame_)) < frame_.size()) return std::nullopt;
  if (word_at(frame_, frame_at::page) == 0 || long_at(frame_, frame_at::salts) != salts_) return std::nullopt;

  const std::string_view numbers = std::string_view(frame_).substr(0, frame_at::salts);
  const std::string_view content = std::string_view(frame_).substr(frame_at::content);
  WalChecksum checksum = checksum_;
  checksum.add(numbers, swapped_);
  checksum.add(content, swapped_);
  const WalChecksum stored = checksum_at(frame_, frame_at::checksum);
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

Result<WalIndex> WalIndex::read(const File& shm) {
  return parse_index_head(TRY(read_part(shm, 0, index_at::end)));
}

Result<WalIndex> WalIndex::read_published(const File& shm) {
  constexpr int most_tries = 3;
  for (int tries = 0; tries < most_tries; ++tries) {
    const std::string head = TRY(read_part(shm, 0, index_at::end));
    if (head.size() < index_at::end) break;
    // A writer updates the second copy first.
    for (const size_t offset : {index_at::copy, size_t{0}}) {
      const std::string copy = head.substr(offset, index_at::copy);
      const WalIndex index = parse_index_head(copy + copy + head.substr(index_at::backfilled));
      if (index.valid) return index;
    }
  }
  return WalIndex();
}

// Each 32 KiB unit of the index begins with 4,096 page numbers. The header takes the place of the first few.
Result<uint32_t> WalIndex::page_of_frame(const File& shm, int64_t frame) {
  constexpr int64_t unit_size = 32768;
  constexpr int64_t pages_per_unit = 4096;
  const int64_t slot = frame + int64_t{index_at::end} / 4;
  const std::string word =
      TRY(read_part(shm, slot / pages_per_unit * unit_size + slot % pages_per_unit * 4, 4));
  return word.size() == 4 ? native_word_at(word, 0) : 0;
}

}  // namespace rehome::replica
