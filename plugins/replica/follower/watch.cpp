#include "plugins/replica/follower/watch.h"

#include <thread>

#include "plugins/replica/follower/tail.h"
#include "plugins/replica/locks.h"

namespace rehome::replica {
namespace {

// SQLite's own default for when a log is due to be restarted.
constexpr int64_t long_log = 1000;
// A closing connection asks for the database alone too, but only for an instant.
constexpr Duration longest_keeping_out = 100ms;
constexpr int tries_to_catch_up = 50;
constexpr std::chrono::microseconds between_tries{200};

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

Result<bool> is_at(const Place& place, std::string_view suffix, const struct stat& open) {
  const std::optional<struct stat> found = TRY(place.regular_file(suffix));
  return found && found->st_ino == open.st_ino && found->st_dev == open.st_dev;
}

}  // namespace

// What SQLite takes for one more connection: so no other deletes the log, builds the index anew, or writes to
// the database but through the log.
class Watch::Attachment {
 public:
  Attachment(Place place, File database, File log, File shm)
      : place_(std::move(place)),
        database_(std::move(database)),
        log_(std::move(log)),
        shm_(std::move(shm)) {}

  // Only beside a live connection. An index that nobody uses may be stale, and with a lock on it, the next
  // connection would trust it.
  Result<bool> join() {
    if (held_by_others(shm_, index_lock::in_use) != Held::shared || !TRY(is_in_wal_mode(database_))) {
      return false;
    }
    if (held_by_others(database_, database_lock::pending) == Held::exclusively) return false;
    connected_ = SharedLock::try_take(database_, database_lock::shared);
    if (connected_) using_index_ = SharedLock::try_take(shm_, index_lock::in_use);
    files_ = {TRY(database_.status()), TRY(log_.status()), TRY(shm_.status())};
    index_before_stamp_ = TRY(WalIndex::read(shm_));
    stamp_ = stamp_of(TRY(database_.status()));
    return using_index_ && index_before_stamp_.valid && TRY(is_found_at(place_));
  }

  Result<bool> is_found_at(const Place& place) const {
    return TRY(is_at(place, "", files_[0])) && TRY(is_at(place, wal_suffix, files_[1])) &&
           TRY(is_at(place, shm_suffix, files_[2]));
  }

  Result<bool> may_stay() { return !keeps_somebody_out() && TRY(is_found_at(place_)) && !TRY(is_bypassed()); }

  // Takes the next pin, reads, and then drops the last one. Says whether it has reached the last commit.
  Result<bool> catch_up() {
    const std::optional<LockRange> wanted = pin_for(TRY(WalIndex::read(shm_)));
    std::optional<SharedLock> next;
    if (wanted && (!pin_ || pin_->range() != *wanted)) next = SharedLock::try_take(shm_, *wanted);
    const WalIndex index = TRY(WalIndex::read(shm_));
    const bool reached = index.valid && TRY(tail_.advance(log_, index));
    if (reached) position_ = index.end;
    // With a damaged log no commit is ever reached, and the pin must move all the same.
    if (index.valid && (next || !wanted)) pin_ = std::move(next);
    return reached;
  }

  const LogPosition& position() const { return position_; }
  Tail& tail() { return tail_; }

 private:
  bool keeps_somebody_out() {
    if (held_by_others(database_, database_lock::pending) != Held::exclusively) {
      patience_.reset();
    } else if (!patience_) {
      patience_ = Deadline(longest_keeping_out);
    }
    return patience_ && patience_->passed();
  }

  // Whether the file changed with no checkpoint to account for it. A checkpoint that wrote between two stamps
  // still has its lock after the second, or has told the index since the first.
  Result<bool> is_bypassed() {
    const WalIndex earlier = std::exchange(index_before_stamp_, TRY(WalIndex::read(shm_)));
    const FileStamp before = std::exchange(stamp_, stamp_of(TRY(database_.status())));
    if (stamp_ == before || held_by_others(shm_, index_lock::checkpoint) == Held::exclusively) return false;
    return !shows_a_checkpoint(earlier, TRY(WalIndex::read(shm_)));
  }

  Place place_;
  File database_;
  File log_;
  File shm_;
  std::array<struct stat, 3> files_{};
  std::optional<SharedLock> connected_;
  std::optional<SharedLock> using_index_;
  std::optional<SharedLock> pin_;
  std::optional<Deadline> patience_;
  WalIndex index_before_stamp_;
  FileStamp stamp_{};
  Tail tail_;
  LogPosition position_;
};

Watch::Watch(Path root, Path relative) : root_(std::move(root)), relative_(std::move(relative)) {}

Watch::~Watch() = default;

bool Watch::poll() {
  const std::optional<LogPosition> before =
      attachment_ ? std::optional(attachment_->position()) : std::nullopt;
  if (!try_poll()) let_go();
  return attachment_ && attachment_->position() != before;
}

Result<bool> Watch::try_poll() {
  if (attachment_ && !TRY(attachment_->may_stay())) let_go();
  if (!attachment_) TRY(attach());
  return attachment_ && TRY(attachment_->catch_up());
}

Status Watch::attach() {
  Place place = TRY(Place::find(root_, relative_));
  std::optional<File> shm = TRY(place.open(shm_suffix));
  if (!shm) return {};
  std::optional<File> log = TRY(place.open(wal_suffix));
  std::optional<File> database = TRY(place.open());
  if (!log || !database) return {};
  auto attachment =
      std::make_unique<Attachment>(std::move(place), std::move(*database), std::move(*log), std::move(*shm));
  if (!TRY(attachment->join())) return {};
  const bool reached = TRY(attachment->catch_up());
  const Stamp stamp = TRY(TRY(Place::find(root_, relative_)).stamp());
  unbroken_ = reached && closed_ == stamp[0];
  closed_.reset();
  attachment_ = std::move(attachment);
  return {};
}

void Watch::let_go() {
  attachment_.reset();
  unbroken_ = false;
  closed_.reset();
}

Changes Watch::report(bool reading) {
  Result<Changes> changes = report_attached(reading);
  if (changes && !attachment_) changes = report_closed();
  if (!changes) let_go();
  unbroken_ = changes && changes->position;
  return changes.value_or(Changes());
}

Result<Changes> Watch::report_attached(bool reading) {
  // The directory itself may have been replaced.
  if (attachment_ && !TRY(attachment_->is_found_at(TRY(Place::find(root_, relative_))))) let_go();
  for (int tries = 1; !TRY(try_poll()); ++tries) {
    if (!attachment_ || tries == tries_to_catch_up) return Changes();
    std::this_thread::sleep_for(between_tries);
  }
  const std::optional<BlockSet> blocks = attachment_->tail().take(reading);
  Changes changes{attachment_->position()};
  if (blocks && unbroken_) changes.blocks = blocks->pack();
  return changes;
}

// A WAL database that nobody has open is left unlocked, as the app may want it alone.
Result<Changes> Watch::report_closed() {
  const std::optional<FileStamp> before = std::exchange(closed_, std::nullopt);
  const Place place = TRY(Place::find(root_, relative_));
  const Time now = Time::now();
  const Stamp stamp = TRY(place.stamp());
  const std::optional<File> database = TRY(place.open());
  if (!database || TRY(place.regular_file(wal_suffix)) || !is_settled(stamp[0], now)) return Changes();
  if (held_by_others(*database, database_lock::shared) != Held::no || !TRY(is_in_wal_mode(*database))) {
    return Changes();
  }
  closed_ = stamp[0];
  Changes changes{LogPosition()};
  if (before == closed_) changes.blocks = BlockSet().pack();
  return changes;
}

}  // namespace rehome::replica
