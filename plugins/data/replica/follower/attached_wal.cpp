#include "plugins/data/replica/follower/attached_wal.h"

#include <algorithm>

namespace rehome::replica {
namespace {

using Events = std::span<const Event>;

bool has(Events events, Event event) {
  return std::find(events.begin(), events.end(), event) != events.end();
}

// From the first such event on. Empty if there is none.
Events from(Events events, Event event) {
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

Result<bool> is_at(const Place& place, std::string_view suffix, const File& file) {
  const struct stat open = TRY(file.status());
  const std::optional<struct stat> found = TRY(place.regular_file(suffix));
  return found && found->st_ino == open.st_ino && found->st_dev == open.st_dev;
}

}  // namespace

Session::Verdict Session::judge(bool in_use, const std::vector<Event>& events) {
  std::vector<Event> all = std::exchange(last_events_, events);
  all.insert(all.end(), events.begin(), events.end());
  if (!in_use) last_events_.push_back(Event::came_or_went);

  const Events after = from(all, Event::index_deleted);
  const Events during = Events(all).first(all.size() - after.size());
  const bool closed = !after.empty();
  const bool resized = has(during, Event::index_resized);
  const bool had_no_gap = (in_use || closed) && !resized;
  const bool written_in_a_gap = !had_no_gap && has(from(during, Event::came_or_went), Event::file_written);
  if (written_in_a_gap || has(after, Event::file_written) || has(during, Event::sidecar_changed) ||
      has(all, Event::lost_track)) {
    return {State::in_doubt};
  }
  return {closed ? State::closed : State::goes_on, resized};
}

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
