#include "plugins/data/replica/follower/attached_wal.h"

#include <algorithm>

namespace rehome::replica {
namespace {

using Events = std::span<const FileEvent>;

bool has_event(Events events, FileEvent event) {
  return std::find(events.begin(), events.end(), event) != events.end();
}

// Returns the events from the first `event` on, or none if it does not occur.
Events events_from(Events events, FileEvent event) {
  return {std::find(events.begin(), events.end(), event), events.end()};
}

// SQLite's default for the number of frames at which it checkpoints the WAL.
constexpr int64_t long_log = 1000;

// Chooses the lock that keeps unread frames from being overwritten and hinders the app least.
std::optional<LockRange> pin_for(const WalIndex& index) {
  // This lock lets the WAL restart once. A second restart would need a checkpoint, which it blocks.
  if (index.backfilled == index.end.frames) return index_lock::backfill;
  // Take no pin, or an app that writes right after each checkpoint could never restart its WAL.
  if (index.backfilled > 0 && index.end.frames >= long_log) return std::nullopt;
  // An unused slot has the highest mark, so it holds up no checkpoint but one that restarts the log.
  size_t best = index.marks.size() - 1;
  for (size_t slot = best; slot > 0; --slot) {
    if (index.marks[slot] > index.marks[best]) best = slot;
  }
  return index_lock::reader(best);
}

bool shows_a_checkpoint(const WalIndex& before, const WalIndex& after) {
  return before.end.salts != after.end.salts || before.backfilled != after.backfilled ||
         before.attempted != after.attempted;
}

Result<bool> is_at(const DatabaseLocation& location, std::string_view suffix, const File& file) {
  const struct stat open = TRY(file.status());
  const std::optional<struct stat> found = TRY(location.regular_file(suffix));
  return found && found->st_ino == open.st_ino && found->st_dev == open.st_dev;
}

}  // namespace

IndexContinuity::Verdict IndexContinuity::judge(bool in_use, const std::vector<FileEvent>& events) {
  std::vector<FileEvent> all = std::exchange(last_events_, events);
  all.insert(all.end(), events.begin(), events.end());
  if (!in_use) last_events_.push_back(FileEvent::opened_or_closed);

  const Events after = events_from(all, FileEvent::index_deleted);
  const Events during = Events(all).first(all.size() - after.size());
  const bool closed = !after.empty();
  const bool resized = has_event(during, FileEvent::index_resized);
  const bool had_no_gap = (in_use || closed) && !resized;
  const bool written_in_a_gap =
      !had_no_gap && has_event(events_from(during, FileEvent::opened_or_closed), FileEvent::file_written);
  if (written_in_a_gap || has_event(after, FileEvent::file_written) ||
      has_event(during, FileEvent::sidecar_changed) || has_event(all, FileEvent::lost_track)) {
    return {State::in_doubt};
  }
  return {closed ? State::closed : State::continuous, resized};
}

Result<std::unique_ptr<AttachedWal>> AttachedWal::open(const DatabaseLocation& location) {
  std::optional<File> shm = TRY(location.open(shm_suffix));
  if (!shm || held_by_others(*shm, index_lock::in_use) != Held::shared) return nullptr;
  std::optional<File> log = TRY(location.open(wal_suffix));
  std::optional<File> database = TRY(location.open());
  if (!log || !database || !TRY(may_be_in_wal_mode(*database))) return nullptr;
  auto wal = std::make_unique<AttachedWal>(std::move(*database), std::move(*log), std::move(*shm));
  wal->index_before_stamp_ = TRY(WalIndex::read(wal->shm_));
  wal->stamp_ = stamp_of(TRY(wal->database_.status()));
  if (!wal->index_before_stamp_.valid) return nullptr;
  return wal;
}

Result<bool> AttachedWal::has_database_at(const DatabaseLocation& location) const {
  return is_at(location, "", database_);
}

Result<bool> AttachedWal::has_sidecars_at(const DatabaseLocation& location) const {
  return TRY(is_at(location, wal_suffix, log_)) && TRY(is_at(location, shm_suffix, shm_));
}

Result<AttachedWal::Progress> AttachedWal::catch_up(
    const std::function<std::vector<FileEvent>()>& take_events) {
  const bool in_use = is_in_use();
  const WalIndex hint = TRY(WalIndex::read(shm_));
  // Older releases of SQLite cannot rebuild an index while it is pinned. A single invalid read is usually
  // just torn, so the pin is dropped only after two in a row.
  const bool awaits_rebuild = !std::exchange(index_was_valid_, hint.valid) && !hint.valid;
  const std::optional<LockRange> wanted = in_use && !awaits_rebuild ? pin_for(hint) : std::nullopt;
  std::optional<SharedLock> next;
  if (wanted && (!pin_ || pin_->range() != *wanted)) next = SharedLock::try_take(shm_, *wanted);
  const WalIndex index = TRY(WalIndex::read(shm_));

  const IndexContinuity::Verdict verdict = continuity_.judge(in_use, take_events());
  if (verdict.state == IndexContinuity::State::in_doubt || TRY(changed_without_checkpoint()))
    return Progress::in_doubt;
  if (verdict.index_may_be_new) tail_.distrust_count();
  if (verdict.state == IndexContinuity::State::closed) return finish();

  const bool reached = index.valid && TRY(tail_.advance(log_, index));
  if (reached) position_ = index.end;
  // If the WAL is damaged, the last commit is never reached, but the pin must still move.
  if (!wanted || (index.valid && next)) pin_ = std::move(next);
  // A connection that is in exclusive locking mode from its start keeps its index in its own memory.
  const bool hidden = !in_use && is_locked_exclusively();
  return reached && !hidden ? Progress::at_last_commit : Progress::behind;
}

// Reads the rest of a deleted WAL. The files are still open here, and nobody writes to them any more.
Result<AttachedWal::Progress> AttachedWal::finish() {
  const WalIndex index = TRY(WalIndex::read(shm_));
  const bool checkpointed = index.valid && index.backfilled == index.end.frames;
  if (!checkpointed || !TRY(tail_.advance(log_, index))) return Progress::in_doubt;
  tail_.end_log();
  return Progress::closed;
}

bool AttachedWal::may_be_writing() const {
  return is_locked_exclusively() || held_by_others(shm_, index_lock::backfill) == Held::exclusively;
}

bool AttachedWal::is_in_use() const { return held_by_others(shm_, index_lock::in_use) == Held::shared; }

bool AttachedWal::is_locked_exclusively() const {
  return held_by_others(database_, database_lock::shared) == Held::exclusively;
}

// Returns true if the database file changed and no checkpoint accounts for that. A checkpoint that wrote
// between two stamps has either updated the index since the first, or still holds its lock or the exclusive
// lock after the second.
Result<bool> AttachedWal::changed_without_checkpoint() {
  const WalIndex earlier = std::exchange(index_before_stamp_, TRY(WalIndex::read(shm_)));
  const FileStamp before = std::exchange(stamp_, stamp_of(TRY(database_.status())));
  if (stamp_ == before) return false;
  if (held_by_others(shm_, index_lock::checkpoint) == Held::exclusively || is_locked_exclusively())
    return false;
  return !shows_a_checkpoint(earlier, TRY(WalIndex::read(shm_)));
}

}  // namespace rehome::replica
