#include "plugins/data/replica/commits.h"

#include <fcntl.h>

#include <cerrno>

#include "plugins/data/replica/locks.h"
#include "plugins/lib/sqlite/sqlite_database.h"

namespace rehome::replica {
namespace {

Result<File> duplicate(const File& file) {
  Fd fd(::fcntl(file.fd(), F_DUPFD_CLOEXEC, 0));
  if (!fd) return os_error(errno, "cannot open", file.path().native());
  return File(std::move(fd), file.path());
}

// Whether the log has a commit behind a frame whose checksum a VFS seems to have invalidated.
Result<bool> has_altered_commit(const Context& context, const File& log, LogCursor cursor,
                                const DatabaseHead& head) {
  if (!head.has_page_checksums && !head.is_opaque) return false;
  bool is_altered = false;
  while (const std::optional<LogCursor::Frame> frame = TRY(cursor.next_unchecked(log))) {
    TRY(context.carry_on());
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
  CommitReader(const Context& context, const Place& place, const File& database)
      : context_(context), place_(place), database_(database) {}

  Result<std::optional<Wal>> read() {
    stamp_ = TRY(place_.stamp());
    // The index comes first, so that the log has every frame that the index lists.
    shm_ = TRY(place_.open(shm_suffix));
    if (shm_) index_ = TRY(WalIndex::read_published(*shm_));
    const std::optional<File> log = TRY(place_.open(wal_suffix));
    if (!log || TRY(log->status()).st_size == 0) return std::nullopt;
    const std::optional<LogCursor> start = TRY(LogCursor::begin(*log));
    std::optional<Wal> checked = TRY(Wal::read(context_, TRY(duplicate(*log)), std::nullopt));

    if (index_.valid && (!start || start->salts() == index_.end.salts)) {
      if ((checked ? checked->end().frames : 0) >= index_.end.frames) return checked;
      return read_by_index(*log, std::move(checked));
    }
    if (!start || !TRY(has_altered_commit(context_, *log, *start, TRY(DatabaseHead::read(database_)))))
      return checked;
    // A writer was about to restart the log, so the file has all of it.
    if (index_.valid && index_.end.frames == 0 && is_next_run(index_.end.salts, start->salts()))
      return std::nullopt;
    // A live writer has yet to publish the first commit of this log.
    if (index_.valid && held_by_others(*shm_, index_lock::in_use) == Held::shared) return checked;
    TRY(require_unchanged(place_, stamp_));
    Failure unverifiable =
        failure(Code::corrupt,
                "{} has commits in its WAL that cannot be verified without a -shm file; have the app "
                "close the database before it exits, or leave exclusive locking mode",
                place_.path());
    if (held_by_others(database_, database_lock::shared) == Held::no) return unverifiable;
    // The connection may be closing: it deletes the index just before the log.
    return waiting(Code::conflict, "{}", unverifiable.value().reason);
  }

 private:
  // `checked` ends before the index's last commit.
  Result<std::optional<Wal>> read_by_index(const File& log, std::optional<Wal> checked) const {
    const bool is_opaque = TRY(DatabaseHead::read(database_)).is_opaque;
    std::optional<Wal> all = TRY(Wal::read_by_index(context_, TRY(duplicate(log)), *shm_, index_, is_opaque));
    if (all) return all;
    const WalIndex now = TRY(WalIndex::read_published(*shm_));
    // The app has restarted the log or rebuilt the index meanwhile.
    if (now.end.salts != index_.end.salts || now.end.frames < index_.end.frames) return checked;
    // The file has every commit, and the first frames alone would undo some.
    if (now.backfilled >= index_.end.frames) return std::nullopt;
    return failure(Code::corrupt,
                   "{} has commits that its -shm file lists and its WAL has lost; restore the WAL, or stop "
                   "the app and delete the -shm file to go on without them",
                   place_.path());
  }

  const Context& context_;
  const Place& place_;
  const File& database_;
  Stamp stamp_{};
  std::optional<File> shm_;
  WalIndex index_;
};

}  // namespace

Result<std::optional<Wal>> read_commits(const Context& context, const Place& place, const File& database) {
  return CommitReader(context, place, database).read();
}

Status repair_frame_checksums(Context& context, const Place& place) {
  const std::optional<File> database = TRY(place.open());
  if (!database || !TRY(DatabaseHead::read(*database)).has_page_checksums ||
      held_by_others(*database, database_lock::shared) != Held::no)
    return {};
  const std::optional<Wal> wal = TRY(read_commits(context, place, *database));
  if (!wal || !wal->has_altered_frames()) return {};
  const Result<std::optional<File>> opened = place.open_for_writing(wal_suffix);
  if (!opened) {
    // A round has the commits all the same, and stopping here would restart the app on this WAL.
    context.log(Level::warning, text("if the app starts here again, SQLite drops the commits in its WAL: {}",
                                     opened.error()));
    return {};
  }
  const std::optional<File>& log = *opened;
  std::optional<LogCursor> cursor = log ? TRY(LogCursor::begin(*log)) : std::nullopt;
  if (!cursor || cursor->salts() != wal->end().salts) return {};
  while (cursor->frames() < wal->end().frames && TRY(cursor->next_repaired(*log))) TRY(context.carry_on());
  TRY(log->sync());
  context.log(Level::info, text("repaired the frame checksums in the WAL of {}", place.path()));
  return {};
}

}  // namespace rehome::replica
