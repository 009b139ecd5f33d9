// The format is section 2.1 of https://www.sqlite.org/walformat.html.
#include "plugins/data/replica/wal_index.h"

#include "plugins/data/replica/place.h"
#include "plugins/lib/files/bytes.h"

namespace rehome::replica {
namespace {

constexpr uint32_t known_version = 3007000;

namespace at {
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
}  // namespace at

Checksum checksum_at(std::string_view head, size_t offset) {
  return {native_word_at(head, offset), native_word_at(head, offset + 4)};
}

bool is_valid(std::string_view head) {
  Checksum checksum;
  checksum.add(head.substr(0, at::checksum), false);
  return native_word_at(head, 0) == known_version && head[at::initialised] != 0 &&
         head.substr(0, at::copy) == head.substr(at::copy, at::copy) &&
         checksum == checksum_at(head, at::checksum);
}

int64_t page_size_in(std::string_view head) {
  uint16_t stored = 0;
  std::memcpy(&stored, &head[at::page_size], sizeof stored);
  return stored == 1 ? 65536 : stored;
}

WalIndex parse(std::string_view head) {
  if (head.size() < at::end) return {};
  WalIndex index{.valid = is_valid(head),
                 .end = {long_at(head, at::salts), native_word_at(head, at::frames)},
                 .checksum = checksum_at(head, at::frame_checksum),
                 .commits = native_word_at(head, at::commits),
                 .database_size = page_size_in(head) * native_word_at(head, at::database_pages),
                 .backfilled = native_word_at(head, at::backfilled),
                 .attempted = native_word_at(head, at::attempted)};
  for (size_t slot = 0; slot < index.marks.size(); ++slot) {
    index.marks[slot] = native_word_at(head, at::marks + 4 * slot);
  }
  return index;
}

}  // namespace

Result<WalIndex> WalIndex::read(const File& shm) { return parse(TRY(read_part(shm, 0, at::end))); }

Result<WalIndex> WalIndex::read_published(const File& shm) {
  constexpr int most_tries = 3;
  for (int tries = 0; tries < most_tries; ++tries) {
    const std::string head = TRY(read_part(shm, 0, at::end));
    if (head.size() < at::end) break;
    // A writer updates the second copy first.
    for (const size_t offset : {at::copy, size_t{0}}) {
      const std::string copy = head.substr(offset, at::copy);
      const WalIndex index = parse(copy + copy + head.substr(at::backfilled));
      if (index.valid) return index;
    }
  }
  return WalIndex();
}

// Each unit of 32 KiB begins with 4,096 page numbers. The head takes the place of the first few.
Result<uint32_t> WalIndex::page_of_frame(const File& shm, int64_t frame) {
  constexpr int64_t unit_size = 32768;
  constexpr int64_t pages_per_unit = 4096;
  const int64_t slot = frame + int64_t{at::end} / 4;
  const std::string word =
      TRY(read_part(shm, slot / pages_per_unit * unit_size + slot % pages_per_unit * 4, 4));
  return word.size() == 4 ? native_word_at(word, 0) : 0;
}

}  // namespace rehome::replica
