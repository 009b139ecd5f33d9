#include "plugins/data/replica/follower/attachment.h"

namespace rehome::replica {
namespace {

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

Result<bool> is_at(const Place& place, std::string_view suffix, const File& file) {
  const struct stat open = TRY(file.status());
  const std::optional<struct stat> found = TRY(place.regular_file(suffix));
  return found && found->st_ino == open.st_ino && found->st_dev == open.st_dev;
}

}  // namespace

Result<std::unique_ptr<Attachment>> Attachment::open(const Place& place) {
  std::optional<File> shm = TRY(place.open(shm_suffix));
  if (!shm || held_by_others(*shm, index_lock::in_use) != Held::shared) return nullptr;
  std::optional<File> log = TRY(place.open(wal_suffix));
  std::optional<File> database = TRY(place.open());
  if (!log || !database || !TRY(may_be_in_wal_mode(*database))) return nullptr;
  auto attachment = std::make_unique<Attachment>(std::move(*database), std::move(*log), std::move(*shm));
  attachment->index_before_stamp_ = TRY(WalIndex::read(attachment->shm_));
  attachment->stamp_ = stamp_of(TRY(attachment->database_.status()));
  if (!attachment->index_before_stamp_.valid) return nullptr;
  return attachment;
}

Result<bool> Attachment::has_database_at(const Place& place) const { return is_at(place, "", database_); }

Result<bool> Attachment::has_sidecars_at(const Place& place) const {
  return TRY(is_at(place, wal_suffix, log_)) && TRY(is_at(place, shm_suffix, shm_));
}

Result<Attachment::Progress> Attachment::catch_up(const std::function<std::vector<Event>()>& listen) {
  const bool in_use = is_in_use();
  const WalIndex hint = TRY(WalIndex::read(shm_));
  // Older releases of SQLite cannot build an index while it is pinned. One invalid read is mostly a torn one.
  const bool awaits_rebuild = !std::exchange(index_was_valid_, hint.valid) && !hint.valid;
  const std::optional<LockRange> wanted = in_use && !awaits_rebuild ? pin_for(hint) : std::nullopt;
  std::optional<SharedLock> next;
  if (wanted && (!pin_ || pin_->range() != *wanted)) next = SharedLock::try_take(shm_, *wanted);
  const WalIndex index = TRY(WalIndex::read(shm_));

  const Session::Verdict verdict = session_.judge(in_use, listen());
  if (verdict.state == Session::State::in_doubt || TRY(is_bypassed())) return Progress::in_doubt;
  if (verdict.index_may_be_new) tail_.distrust_count();
  if (verdict.state == Session::State::closed) return finish();

  const bool reached = index.valid && TRY(tail_.advance(log_, index));
  if (reached) position_ = index.end;
  // With a damaged log no commit is ever reached, and the pin must move all the same.
  if (!wanted || (index.valid && next)) pin_ = std::move(next);
  // A connection that starts out with the database alone keeps its index to itself.
  const bool hidden = !in_use && is_held_alone();
  return reached && !hidden ? Progress::at_last_commit : Progress::behind;
}

// The deleted files are still open here, and nobody writes to them any more.
Result<Attachment::Progress> Attachment::finish() {
  const WalIndex index = TRY(WalIndex::read(shm_));
  const bool checkpointed = index.valid && index.backfilled == index.end.frames;
  if (!checkpointed || !TRY(tail_.advance(log_, index))) return Progress::in_doubt;
  tail_.end_log();
  return Progress::closed;
}

bool Attachment::may_be_writing() const {
  return is_held_alone() || held_by_others(shm_, index_lock::backfill) == Held::exclusively;
}

bool Attachment::is_in_use() const { return held_by_others(shm_, index_lock::in_use) == Held::shared; }

bool Attachment::is_held_alone() const {
  return held_by_others(database_, database_lock::shared) == Held::exclusively;
}

// Whether the file changed with no checkpoint to account for it. A checkpoint that wrote between two stamps
// still has its lock, or the whole database, after the second, or has told the index since the first.
Result<bool> Attachment::is_bypassed() {
  const WalIndex earlier = std::exchange(index_before_stamp_, TRY(WalIndex::read(shm_)));
  const FileStamp before = std::exchange(stamp_, stamp_of(TRY(database_.status())));
  if (stamp_ == before) return false;
  if (held_by_others(shm_, index_lock::checkpoint) == Held::exclusively || is_held_alone()) return false;
  return !shows_a_checkpoint(earlier, TRY(WalIndex::read(shm_)));
}

}  // namespace rehome::replica
