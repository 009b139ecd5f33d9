#include "plugins/data/replica/follower/database_watcher.h"

#include <thread>

namespace rehome::replica {
namespace {

constexpr int tries_to_catch_up = 50;
constexpr std::chrono::microseconds between_tries{200};

}  // namespace

bool DatabaseWatcher::poll() {
  const std::optional<WalPosition> before = wal_ ? std::optional(wal_->position()) : std::nullopt;
  if (!try_poll()) detach();
  return wal_ && wal_->position() != before;
}

// Returns true if a WAL is attached and has been read up to its last commit.
Result<bool> DatabaseWatcher::try_poll() {
  const bool reached = wal_ && TRY(catch_up());
  if (wal_) return reached;
  return attach();
}

Result<bool> DatabaseWatcher::attach() {
  take_events();
  const DatabaseLocation location = TRY(DatabaseLocation::find(root_, relative_));
  wal_ = TRY(AttachedWal::open(location));
  if (!wal_) return false;
  TRY(listen_at(location));
  // Check that the open files still have their names. From here on, an event reports any change to that.
  if (!TRY(wal_->has_database_at(location)) || !TRY(wal_->has_sidecars_at(location))) {
    wal_.reset();
    return false;
  }
  // The new WAL has every commit since the close, provided that the database file has not been written since.
  if (closed_ != wal_->stamp()) mark_changes_unknown();
  const bool reached = TRY(catch_up());
  if (!wal_) return false;
  if (!reached) mark_changes_unknown();
  closed_.reset();
  return reached;
}

Result<bool> DatabaseWatcher::catch_up() {
  using Progress = AttachedWal::Progress;
  const Progress progress = TRY(wal_->catch_up([this] { return take_events(); }));
  if (progress == Progress::in_doubt) detach();
  if (progress == Progress::closed) {
    accumulate(wal_->tail().take(false));
    closed_ = wal_->stamp();
    wal_.reset();
  }
  return progress == Progress::at_last_commit;
}

// Starts a new listener, since the directory may have been replaced. The old and the new one overlap, so that
// no event is lost between them.
Status DatabaseWatcher::listen_at(const DatabaseLocation& location) {
  std::unique_ptr<FileEventListener> next = TRY(FileEventListener::start(queue_, location));
  take_events();
  listener_ = std::move(next);
  take_events();
  return {};
}

std::vector<FileEvent> DatabaseWatcher::take_events() {
  std::vector<FileEvent> events = listener_ ? listener_->take() : std::vector<FileEvent>();
  for (const FileEvent event : events) {
    if (event != FileEvent::file_written && event != FileEvent::lost_track) continue;
    file_written_ = true;
    if (closed_) mark_changes_unknown();
  }
  return events;
}

void DatabaseWatcher::accumulate(const std::optional<BlockSet>& blocks) {
  if (!blocks) accumulated_.reset();
  if (blocks && accumulated_) accumulated_->add(*blocks);
}

void DatabaseWatcher::mark_changes_unknown() {
  accumulated_.reset();
  closed_.reset();
}

void DatabaseWatcher::detach() {
  wal_.reset();
  mark_changes_unknown();
}

FollowerReport DatabaseWatcher::report(bool reading) {
  // Test this first, so that a write which has ended by now has already produced its event.
  const bool writing = wal_ && wal_->may_be_writing();
  const Result<std::optional<WalPosition>> position = reach_last_commit();
  if (!position) detach();
  if (!position || !*position) {
    mark_changes_unknown();
    return {};
  }
  if (wal_) accumulate(wal_->tail().take(reading));
  FollowerReport changes{.position = *position, .file_untouched = !writing && !file_written_};
  if (accumulated_) changes.blocks = accumulated_->pack();
  accumulated_.emplace();
  file_written_ = false;
  return changes;
}

// Returns the position of the last commit, or nothing if it cannot be reached. It retries briefly, to let a
// connection finish opening or closing.
Result<std::optional<WalPosition>> DatabaseWatcher::reach_last_commit() {
  // The folder itself may have been replaced.
  if (wal_ && !TRY(wal_->has_database_at(TRY(DatabaseLocation::find(root_, relative_))))) detach();
  for (int tries = 0; tries < tries_to_catch_up; ++tries) {
    if (TRY(try_poll())) return wal_->position();
    if (!wal_ && TRY(is_closed())) return WalPosition();
    if (!wal_ && !closed_) break;
    std::this_thread::sleep_for(between_tries);
  }
  return std::nullopt;
}

// Returns true if the database is in WAL mode, has no WAL, and is not locked.
Result<bool> DatabaseWatcher::is_closed() {
  const DatabaseLocation location = TRY(DatabaseLocation::find(root_, relative_));
  const std::optional<File> database = TRY(location.open());
  if (!database || !TRY(may_be_in_wal_mode(*database)) || TRY(location.regular_file(wal_suffix)))
    return false;
  if (held_by_others(*database, database_lock::shared) != Held::no) return false;
  TRY(listen_at(location));
  const FileStamp stamp = stamp_of(TRY(database->status()));
  // The file may have been replaced before the listener started.
  if (TRY(location.stamp()) != DatabaseStamp{stamp, {}}) return false;
  if (closed_ != stamp) mark_changes_unknown();
  closed_ = stamp;
  return true;
}

}  // namespace rehome::replica
