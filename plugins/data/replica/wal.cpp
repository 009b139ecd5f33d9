#include "plugins/data/replica/wal.h"

#include <algorithm>

#include "plugins/lib/sqlite/sqlite_database.h"

namespace rehome::replica {
namespace {

constexpr int64_t frames_per_look_at_the_time = 1024;

// A power loss can leave a part of a page unwritten, so both ends are looked at.
bool is_encrypted_throughout(std::string_view page) {
  return looks_encrypted(page) && looks_encrypted(page.substr(page.size() - 512));
}

}  // namespace

Result<std::optional<Wal>> Wal::read(const Context& context, File file,
                                     const std::optional<LogPosition>& limit) {
  std::optional<LogCursor> cursor = TRY(LogCursor::begin(file));
  if (!cursor || (limit && limit->salts != cursor->salts())) return std::nullopt;
  // Without a limit, a busy writer could keep this going for ever.
  const int64_t most = limit ? limit->frames : TRY(file.status()).st_size / cursor->page_size();
  Wal wal(std::move(file), cursor->page_size());
  TRY(wal.find_commits(context, *cursor, most));
  if (wal.end_.frames == 0) return std::nullopt;
  wal.keep_newest_frames();
  return wal;
}

Result<std::optional<Wal>> Wal::read_by_index(const Context& context, File file, const File& shm,
                                              const WalIndex& index, bool is_opaque) {
  std::optional<LogCursor> cursor = TRY(LogCursor::begin(file));
  if (!cursor || cursor->salts() != index.end.salts) return std::nullopt;
  Wal wal(std::move(file), cursor->page_size());
  bool all_have_a_checksum = true;
  bool all_are_encrypted = is_opaque;
  for (uint32_t number = 0; number < index.end.frames; ++number) {
    if (number % frames_per_look_at_the_time == 0) TRY(context.carry_on());
    const std::optional<LogCursor::Frame> frame = TRY(cursor->next_unchecked(wal.file_));
    if (!frame || frame->page != TRY(WalIndex::page_of_frame(shm, number))) return std::nullopt;
    all_have_a_checksum = all_have_a_checksum && (frame->checksum_holds || has_page_checksum(cursor->page()));
    all_are_encrypted =
        all_are_encrypted && !frame->checksum_holds && is_encrypted_throughout(cursor->page());
    wal.frames_.push_back({frame->page, number});
    wal.database_pages_ = frame->database_pages;
  }
  const bool is_explained =
      all_have_a_checksum || (all_are_encrypted && cursor->checksum() == index.checksum);
  if (!is_explained || wal.database_pages_ == 0 || wal.database_size() != index.database_size)
    return std::nullopt;
  wal.end_ = index.end;
  wal.has_altered_frames_ = true;
  wal.keep_newest_frames();
  return wal;
}

Status Wal::find_commits(const Context& context, LogCursor& cursor, int64_t most_frames) {
  for (uint32_t index = 0; index < most_frames; ++index) {
    if (index % frames_per_look_at_the_time == 0) TRY(context.carry_on());
    const std::optional<LogCursor::Frame> frame = TRY(cursor.next(file_));
    if (!frame) break;
    frames_.push_back({frame->page, index});
    if (frame->database_pages != 0) {
      database_pages_ = frame->database_pages;
      end_ = {cursor.salts(), cursor.frames()};
    }
  }
  frames_.resize(static_cast<size_t>(end_.frames));
  return {};
}

void Wal::keep_newest_frames() {
  std::sort(frames_.begin(), frames_.end(),
            [](Frame a, Frame b) { return a.page != b.page ? a.page < b.page : a.index > b.index; });
  frames_.erase(
      std::unique(frames_.begin(), frames_.end(), [](Frame a, Frame b) { return a.page == b.page; }),
      frames_.end());
}

BlockSet Wal::blocks() const {
  BlockSet blocks;
  for (const Frame frame : frames_) blocks.add({start_of(frame), page_size_});
  return blocks;
}

Status Wal::overlay(int64_t offset, std::span<char> bytes) const {
  const int64_t end = offset + std::ssize(bytes);
  auto frame = std::partition_point(frames_.begin(), frames_.end(),
                                    [&](Frame each) { return start_of(each) + page_size_ <= offset; });
  for (; frame != frames_.end() && start_of(*frame) < end; ++frame) {
    const int64_t from = std::max(offset, start_of(*frame));
    const int64_t to = std::min(end, start_of(*frame) + page_size_);
    const int64_t content = LogCursor::content_offset(page_size_, frame->index);
    TRY(file_.read_at(content + from - start_of(*frame),
                      bytes.subspan(static_cast<size_t>(from - offset), static_cast<size_t>(to - from))));
  }
  return {};
}

}  // namespace rehome::replica
