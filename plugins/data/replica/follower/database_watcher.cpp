#include "plugins/data/replica/follower/database_watcher.h"

#include <thread>

namespace rehome::replica {
namespace {

constexpr int tries_to_catch_up = 50;
constexpr std::chrono::microseconds between_tries{200};

}  // namespace

bool Watch::poll() {
  const std::optional<LogPosition> before =
      attachment_ ? std::optional(attachment_->position()) : std::nullopt;
  if (!try_poll()) let_go();
  return attachment_ && attachment_->position() != before;
}

// Says whether it is attached, and has reached the last commit.
Result<bool> Watch::try_poll() {
  const bool reached = attachment_ && TRY(catch_up());
  if (attachment_) return reached;
  return attach();
}

Result<bool> Watch::attach() {
  listen();
  const Place place = TRY(Place::find(root_, relative_));
  attachment_ = TRY(Attachment::open(place));
  if (!attachment_) return false;
  TRY(listen_at(place));
  // From here on, an event tells when the files are no longer those that bear the names.
  if (!TRY(attachment_->has_database_at(place)) || !TRY(attachment_->has_sidecars_at(place))) {
    attachment_.reset();
    return false;
  }
  // The log that is read first has every commit since the close, if the file is still unwritten by then.
  if (closed_ != attachment_->stamp()) doubt();
  const bool reached = TRY(catch_up());
  if (!attachment_) return false;
  if (!reached) doubt();
  closed_.reset();
  return reached;
}

Result<bool> Watch::catch_up() {
  using Progress = Attachment::Progress;
  const Progress progress = TRY(attachment_->catch_up([this] { return listen(); }));
  if (progress == Progress::in_doubt) let_go();
  if (progress == Progress::closed) {
    carry(attachment_->tail().take(false));
    closed_ = attachment_->stamp();
    attachment_.reset();
  }
  return progress == Progress::at_last_commit;
}

// The folder may be another by now. The listeners overlap, so that no event falls between them.
Status Watch::listen_at(const Place& place) {
  std::unique_ptr<Listener> next = TRY(Listener::start(queue_, place));
  listen();
  listener_ = std::move(next);
  listen();
  return {};
}

std::vector<Event> Watch::listen() {
  std::vector<Event> events = listener_ ? listener_->take() : std::vector<Event>();
  for (const Event event : events) {
    if (event != Event::file_written && event != Event::lost_track) continue;
    file_written_ = true;
    if (closed_) doubt();
  }
  return events;
}

void Watch::carry(const std::optional<BlockSet>& blocks) {
  if (!blocks) carried_.reset();
  if (blocks && carried_) carried_->add(*blocks);
}

void Watch::doubt() {
  carried_.reset();
  closed_.reset();
}

void Watch::let_go() {
  attachment_.reset();
  doubt();
}

Changes Watch::report(bool reading) {
  // Asked first, so that a write which is over by then has had its event.
  const bool writing = attachment_ && attachment_->may_be_writing();
  const Result<std::optional<LogPosition>> position = settle();
  if (!position) let_go();
  if (!position || !*position) {
    doubt();
    return {};
  }
  if (attachment_) carry(attachment_->tail().take(reading));
  Changes changes{.position = *position, .file_untouched = !writing && !file_written_};
  if (carried_) changes.blocks = carried_->pack();
  carried_.emplace();
  file_written_ = false;
  return changes;
}

// The last commit, if it can be reached. A connection that is opening or closing gets a moment to finish.
Result<std::optional<LogPosition>> Watch::settle() {
  // The folder itself may have been replaced.
  if (attachment_ && !TRY(attachment_->has_database_at(TRY(Place::find(root_, relative_))))) let_go();
  for (int tries = 0; tries < tries_to_catch_up; ++tries) {
    if (TRY(try_poll())) return attachment_->position();
    if (!attachment_ && TRY(is_closed())) return LogPosition();
    if (!attachment_ && !closed_) break;
    std::this_thread::sleep_for(between_tries);
  }
  return std::nullopt;
}

// Whether it is a WAL database that has no log, and that nobody has locked.
Result<bool> Watch::is_closed() {
  const Place place = TRY(Place::find(root_, relative_));
  const std::optional<File> database = TRY(place.open());
  if (!database || !TRY(may_be_in_wal_mode(*database)) || TRY(place.regular_file(wal_suffix))) return false;
  if (held_by_others(*database, database_lock::shared) != Held::no) return false;
  TRY(listen_at(place));
  const FileStamp stamp = stamp_of(TRY(database->status()));
  // The file may have been replaced before anybody listened.
  if (TRY(place.stamp()) != Stamp{stamp, {}}) return false;
  if (closed_ != stamp) doubt();
  closed_ = stamp;
  return true;
}

}  // namespace rehome::replica
