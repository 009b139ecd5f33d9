#include "plugins/data/replica/follower/attached_wal.h"

#include <algorithm>

namespace rehome::replica {
namespace {

using Events = std::span<const FileEvent>;

bool has_event(Events events, FileEvent event) {
  return std::find(events.begin(), events.end(), event) != events.end();
}

// From the first such event on. Empty if there is none.
Events events_from(Events events, FileEvent event) {
  return {std::find(events.begin(), events.end(), event), events.end()};
}

// SQLite's own default for when a log is due to be restarted.
constexpr int64_t long_log = 1000;

// A pin keeps unread frames from being overwritten, and is chosen to hinder the app least.
std::optional<LockRange> pin_for(const WalIndex& index) {
  // This lets the log restart once, and no more, since that needs another checkpoint.
  if (index.backfilled == index.end.frames) return index_lock::backfill;
  // An app that writes again right after each checkpoint would never find its log free to restart.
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
  // Older releases of SQLite cannot build an index while it is pinned. One invalid read is mostly a torn one.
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
  // With a damaged log no commit is ever reached, and the pin must move all the same.
  if (!wanted || (index.valid && next)) pin_ = std::move(next);
  // A connection that starts out with the database alone keeps its index to itself.
  const bool hidden = !in_use && is_locked_exclusively();
  return reached && !hidden ? Progress::at_last_commit : Progress::behind;
}

// The deleted files are still open here, and nobody writes to them any more.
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

// Whether the file changed with no checkpoint to account for it. A checkpoint that wrote between two stamps
// still has its lock, or the whole database, after the second, or has told the index since the first.
Result<bool> AttachedWal::changed_without_checkpoint() {
  const WalIndex earlier = std::exchange(index_before_stamp_, TRY(WalIndex::read(shm_)));
  const FileStamp before = std::exchange(stamp_, stamp_of(TRY(database_.status())));
  if (stamp_ == before) return false;
  if (held_by_others(shm_, index_lock::checkpoint) == Held::exclusively || is_locked_exclusively())
    return false;
  return !shows_a_checkpoint(earlier, TRY(WalIndex::read(shm_)));
}

}  // namespace rehome::replica
