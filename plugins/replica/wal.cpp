// The format is section 4.1 of https://www.sqlite.org/fileformat2.html.
#include "plugins/replica/wal.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "plugins/replica/bytes.h"
#include "plugins/replica/place.h"

namespace rehome::replica {
namespace {

// The lowest bit is set when checksums read words as big-endian.
constexpr uint32_t magic = 0x377f0682;
constexpr uint32_t known_version = 3007000;
constexpr int64_t frames_per_look_at_the_time = 1024;

namespace header_at {
constexpr size_t version = 4;
constexpr size_t page_size = 8;
constexpr size_t salts = 16;
constexpr size_t checksum = 24;
constexpr size_t end = 32;
}  // namespace header_at

namespace frame_at {
constexpr size_t page = 0;
constexpr size_t database_pages = 4;  // Zero unless the frame commits.
constexpr size_t salts = 8;
constexpr size_t checksum = 16;
constexpr size_t content = 24;
}  // namespace frame_at

constexpr size_t salts_size = 8;

// Runs on from the header through every frame, so a frame is valid only after valid ones.
class Checksum {
 public:
  explicit Checksum(std::string_view header)
      : swapped_(((word_at(header, 0) & 1U) != 0) != (std::endian::native == std::endian::big)) {
    add(header.substr(0, header_at::checksum));
  }

  void add(std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += 8) {
      first_ += word(&bytes[at]) + second_;
      second_ += word(&bytes[at + 4]) + first_;
    }
  }

  bool is(std::string_view stored) const {
    return word_at(stored, 0) == first_ && word_at(stored, 4) == second_;
  }

 private:
  uint32_t word(const char* bytes) const {
    uint32_t native = 0;
    std::memcpy(&native, bytes, sizeof native);
    return swapped_ ? __builtin_bswap32(native) : native;
  }

  bool swapped_;
  uint32_t first_ = 0;
  uint32_t second_ = 0;
};

bool is_valid_header(std::string_view header) {
  if (header.size() < header_at::end || (word_at(header, 0) & ~1U) != magic) return false;
  const uint32_t page_size = word_at(header, header_at::page_size);
  return std::has_single_bit(page_size) && page_size >= 512 && page_size <= 65536 &&
         Checksum(header).is(header.substr(header_at::checksum));
}

bool continues_log(std::string_view frame, std::string_view header, Checksum& checksum) {
  if (word_at(frame, frame_at::page) == 0) return false;
  if (frame.substr(frame_at::salts, salts_size) != header.substr(header_at::salts, salts_size)) return false;
  checksum.add(frame.substr(0, frame_at::salts));
  checksum.add(frame.substr(frame_at::content));
  return checksum.is(frame.substr(frame_at::checksum));
}

}  // namespace

Result<std::optional<Wal>> Wal::read(const Context& context, File file) {
  const std::string header = TRY(read_part(file, 0, header_at::end));
  if (!is_valid_header(header)) return std::nullopt;
  if (word_at(header, header_at::version) != known_version) {
    return failure(
        Code::corrupt,
        "{} has a WAL format that rehome does not know; to move it and its database as plain files, "
        "leave the database out of the app's `databases`",
        file.path());
  }
  Wal wal(std::move(file), word_at(header, header_at::page_size));
  TRY(wal.find_commits(context, header));
  if (wal.committed_frames_ == 0) return std::nullopt;
  wal.keep_newest_frames();
  return wal;
}

Status Wal::find_commits(const Context& context, std::string_view header) {
  // A busy writer could otherwise keep this going for ever.
  const int64_t end = TRY(file_.status()).st_size;
  Checksum checksum(header);
  std::string frame(frame_at::content + static_cast<size_t>(page_size_), '\0');
  for (uint32_t index = 0; frame_offset(int64_t{index} + 1) <= end; ++index) {
    if (index % frames_per_look_at_the_time == 0) TRY(context.carry_on());
    const size_t got = TRY(file_.read_at(frame_offset(index), frame));
    if (got < frame.size() || !continues_log(frame, header, checksum)) break;
    frames_.push_back({word_at(frame, frame_at::page), index});
    if (const uint32_t pages = word_at(frame, frame_at::database_pages); pages != 0) {
      database_pages_ = pages;
      committed_frames_ = int64_t{index} + 1;
    }
  }
  frames_.resize(static_cast<size_t>(committed_frames_));
  return {};
}

void Wal::keep_newest_frames() {
  std::sort(frames_.begin(), frames_.end(),
            [](Frame a, Frame b) { return a.page != b.page ? a.page < b.page : a.index > b.index; });
  frames_.erase(
      std::unique(frames_.begin(), frames_.end(), [](Frame a, Frame b) { return a.page == b.page; }),
      frames_.end());
}

int64_t Wal::frame_offset(int64_t index) const {
  return int64_t{header_at::end} + index * (int64_t{frame_at::content} + page_size_);
}

Status Wal::overlay(int64_t offset, std::span<char> bytes) const {
  const auto start_of = [this](Frame frame) { return (int64_t{frame.page} - 1) * page_size_; };
  const int64_t end = offset + std::ssize(bytes);
  auto frame = std::partition_point(frames_.begin(), frames_.end(),
                                    [&](Frame each) { return start_of(each) + page_size_ <= offset; });
  for (; frame != frames_.end() && start_of(*frame) < end; ++frame) {
    const int64_t from = std::max(offset, start_of(*frame));
    const int64_t to = std::min(end, start_of(*frame) + page_size_);
    const int64_t content = frame_offset(frame->index) + int64_t{frame_at::content};
    TRY(file_.read_at(content + from - start_of(*frame),
                      bytes.subspan(static_cast<size_t>(from - offset), static_cast<size_t>(to - from))));
  }
  return {};
}

}  // namespace rehome::replica
