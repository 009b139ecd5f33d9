#include "plugins/data/replica/wal_commits.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "plugins/data/replica/wal/locks.h"
#include "plugins/lib/sqlite/sqlite_files.h"

namespace rehome::replica {
namespace {

constexpr int64_t frames_per_deadline_check = 1024;

// A power loss can leave a part of a page unwritten, so both ends are checked.
bool is_encrypted_throughout(std::string_view page) {
  return looks_encrypted(page) && looks_encrypted(page.substr(page.size() - 512));
}

Result<File> duplicate(const File& file) {
  Fd fd(::fcntl(file.fd(), F_DUPFD_CLOEXEC, 0));
  if (!fd) return os_error(errno, "cannot open", file.path().native());
  return File(std::move(fd), file.path());
}

// Returns true if the WAL has a commit at or after a frame whose checksum a VFS seems to have invalidated.
Result<bool> has_altered_commit(const Context& context, const File& log, WalCursor cursor,
                                const DatabaseHead& head) {
  if (!head.has_page_checksums && !head.is_opaque) return false;
  bool is_altered = false;
  while (const std::optional<WalCursor::Frame> frame = TRY(cursor.next(log, WalCursor::OnMismatch::accept))) {
    TRY(context.check_not_cancelled());
    if (!is_altered && !frame->checksum_holds) {
      is_altered = head.has_page_checksums ? has_page_checksum(cursor.page()) : cursor.frames() == 1;
      if (!is_altered) return false;
    }
    if (is_altered && frame->database_pages != 0) return true;
    // An encrypting VFS alters every frame.
    if (!is_altered && !head.has_page_checksums) return false;
  }
  return false;
}

class CommitReader {
 public:
  CommitReader(const Context& context, const DatabaseLocation& location, const File& database)
      : context_(context), location_(location), database_(database) {}

  Result<std::optional<WalCommits>> read() {
    stamp_ = TRY(location_.stamp());
    // Read the index first, so that the WAL has every frame that the index lists.
    shm_ = TRY(location_.open(shm_suffix));
    if (shm_) index_ = TRY(WalIndex::read_published(*shm_));
    const std::optional<File> log = TRY(location_.open(wal_suffix));
    if (!log || TRY(log->status()).st_size == 0) return std::nullopt;
    const std::optional<WalCursor> start = TRY(WalCursor::begin(*log));
    std::optional<WalCommits> checked = TRY(WalCommits::read(context_, TRY(duplicate(*log)), std::nullopt));

    if (index_.valid && (!start || start->salts() == index_.end.salts)) {
      if ((checked ? checked->end().frames : 0) >= index_.end.frames) return checked;
      return read_by_index(*log, std::move(checked));
    }
    if (!start || !TRY(has_altered_commit(context_, *log, *start, TRY(DatabaseHead::read(database_)))))
      return checked;
    // A writer was about to restart the WAL, so the database file has all of its commits.
    if (index_.valid && index_.end.frames == 0 && is_next_run(index_.end.salts, start->salts()))
      return std::nullopt;
    // A live writer has yet to publish the first commit of this log.
    if (index_.valid && held_by_others(*shm_, index_lock::in_use) == Held::shared) return checked;
    TRY(require_unchanged(location_, stamp_));
    Failure unverifiable =
        failure(Code::corrupt,
                "{} has commits in its WAL that cannot be verified without a -shm file; have the app "
                "close the database before it exits, or leave exclusive locking mode",
                location_.path());
    if (held_by_others(database_, database_lock::shared) == Held::no) return unverifiable;
    // The connection may be closing, since it deletes the index just before the WAL.
    return waiting(Code::conflict, "{}", unverifiable.value().reason);
  }

 private:
  // For when `checked`, the commits with valid checksums, ends before the index's last commit.
  Result<std::optional<WalCommits>> read_by_index(const File& log, std::optional<WalCommits> checked) const {
    const bool is_opaque = TRY(DatabaseHead::read(database_)).is_opaque;
    std::optional<WalCommits> all =
        TRY(WalCommits::read_by_index(context_, TRY(duplicate(log)), *shm_, index_, is_opaque));
    if (all) return all;
    const WalIndex now = TRY(WalIndex::read_published(*shm_));
    // The app has restarted the log or rebuilt the index meanwhile.
    if (now.end.salts != index_.end.salts || now.end.frames < index_.end.frames) return checked;
    // The database file has every commit. Applying only the first frames would undo some of them.
    if (now.backfilled >= index_.end.frames) return std::nullopt;
    return failure(Code::corrupt,
                   "{} has commits that its -shm file lists and its WAL has lost; restore the WAL, or stop "
                   "the app and delete the -shm file to go on without them",
                   location_.path());
  }

  const Context& context_;
  const DatabaseLocation& location_;
  const File& database_;
  DatabaseStamp stamp_{};
  std::optional<File> shm_;
  WalIndex index_;
};

}  // namespace

Result<std::optional<WalCommits>> WalCommits::read(const Context& context, File file,
                                                   const std::optional<WalPosition>& limit) {
  std::optional<WalCursor> cursor = TRY(WalCursor::begin(file));
  if (!cursor || (limit && limit->salts != cursor->salts())) return std::nullopt;
  // Without a limit, a busy writer could keep this going for ever.
  const int64_t most = limit ? limit->frames : TRY(file.status()).st_size / cursor->page_size();
  WalCommits wal(std::move(file), cursor->page_size());
  TRY(wal.find_commits(context, *cursor, most));
  if (wal.end_.frames == 0) return std::nullopt;
  wal.keep_newest_frames();
  return wal;
}

Result<std::optional<WalCommits>> WalCommits::read_by_index(const Context& context, File file,
                                                            const File& shm, const WalIndex& index,
                                                            bool is_opaque) {
  std::optional<WalCursor> cursor = TRY(WalCursor::begin(file));
  if (!cursor || cursor->salts() != index.end.salts) return std::nullopt;
  WalCommits wal(std::move(file), cursor->page_size());
  bool all_have_a_checksum = true;
  bool all_are_encrypted = is_opaque;
  for (uint32_t number = 0; number < index.end.frames; ++number) {
    if (number % frames_per_deadline_check == 0) TRY(context.check_not_cancelled());
    const std::optional<WalCursor::Frame> frame = TRY(cursor->next(wal.file_, WalCursor::OnMismatch::accept));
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

Status WalCommits::find_commits(const Context& context, WalCursor& cursor, int64_t most_frames) {
  for (uint32_t index = 0; index < most_frames; ++index) {
    if (index % frames_per_deadline_check == 0) TRY(context.check_not_cancelled());
    const std::optional<WalCursor::Frame> frame = TRY(cursor.next(file_));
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

void WalCommits::keep_newest_frames() {
  std::sort(frames_.begin(), frames_.end(),
            [](Frame a, Frame b) { return a.page != b.page ? a.page < b.page : a.index > b.index; });
  frames_.erase(
      std::unique(frames_.begin(), frames_.end(), [](Frame a, Frame b) { return a.page == b.page; }),
      frames_.end());
}

BlockSet WalCommits::blocks() const {
  BlockSet blocks;
  for (const Frame frame : frames_) blocks.add({start_of(frame), page_size_});
  return blocks;
}

Status WalCommits::overlay(int64_t offset, std::span<char> bytes) const {
  const int64_t end = offset + std::ssize(bytes);
  auto frame = std::partition_point(frames_.begin(), frames_.end(),
                                    [&](Frame each) { return start_of(each) + page_size_ <= offset; });
  for (; frame != frames_.end() && start_of(*frame) < end; ++frame) {
    const int64_t from = std::max(offset, start_of(*frame));
    const int64_t to = std::min(end, start_of(*frame) + page_size_);
    const int64_t content = WalCursor::content_offset(page_size_, frame->index);
    TRY(file_.read_at(content + from - start_of(*frame),
                      bytes.subspan(static_cast<size_t>(from - offset), static_cast<size_t>(to - from))));
  }
  return {};
}

Result<std::optional<WalCommits>> read_commits(const Context& context, const DatabaseLocation& location,
                                               const File& database) {
  return CommitReader(context, location, database).read();
}

Status repair_frame_checksums(Context& context, const DatabaseLocation& location) {
  const std::optional<File> database = TRY(location.open());
  if (!database || !TRY(DatabaseHead::read(*database)).has_page_checksums ||
      held_by_others(*database, database_lock::shared) != Held::no)
    return {};
  const std::optional<WalCommits> wal = TRY(read_commits(context, location, *database));
  if (!wal || !wal->has_altered_frames()) return {};
  const Result<std::optional<File>> opened = location.open(wal_suffix, O_RDWR);
  if (!opened) {
    // This is only a warning. The round carries the commits anyway, and failing here would restart the app on
    // this WAL.
    context.log(Level::warning, text("if the app starts here again, SQLite drops the commits in its WAL: {}",
                                     opened.error()));
    return {};
  }
  const std::optional<File>& log = *opened;
  std::optional<WalCursor> cursor = log ? TRY(WalCursor::begin(*log)) : std::nullopt;
  if (!cursor || cursor->salts() != wal->end().salts) return {};
  while (cursor->frames() < wal->end().frames && TRY(cursor->next(*log, WalCursor::OnMismatch::repair)))
    TRY(context.check_not_cancelled());
  TRY(log->sync());
  context.log(Level::info, text("repaired the frame checksums in the WAL of {}", location.path()));
  return {};
}

}  // namespace rehome::replica
