#include "plugins/data/replica/follower/file_events.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace rehome::replica {
namespace {

constexpr uint32_t naming = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO;
constexpr uint32_t watched_events = naming | IN_MODIFY | IN_OPEN | IN_CLOSE_WRITE;

}  // namespace

std::optional<FileEvent> InotifyQueue::meaning_of(uint32_t mask, Role role) {
  const auto is = [&](uint32_t any) { return (mask & any) != 0; };
  if (role == Role::index && is(IN_DELETE)) return FileEvent::index_deleted;
  if (is(naming)) return role == Role::database ? FileEvent::lost_track : FileEvent::sidecar_changed;
  if (role == Role::database && is(IN_MODIFY)) return FileEvent::file_written;
  if (role == Role::index && is(IN_MODIFY)) return FileEvent::index_resized;
  if (role == Role::index && is(IN_CLOSE_WRITE)) return FileEvent::opened_or_closed;
  if (role == Role::log && is(IN_OPEN)) return FileEvent::opened_or_closed;
  return std::nullopt;
}

Result<int> InotifyQueue::watch(const DatabaseLocation& location) {
  if (!inotify_) inotify_ = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  // Watch the directory by its descriptor, since its path may lead elsewhere by now.
  const std::string folder = text("/proc/self/fd/{}", location.directory().get());
  const int watch = inotify_ ? ::inotify_add_watch(inotify_.get(), folder.c_str(), watched_events) : -1;
  if (watch < 0) return os_error(errno, "cannot watch the folder of", location.path().native());
  return watch;
}

// Reads only the events that are already queued. Otherwise a busy directory could keep this running for ever.
void InotifyQueue::deliver() {
  int queued = 0;
  const bool known = ::ioctl(inotify_.get(), FIONREAD, &queued) == 0;
  std::string bytes(static_cast<size_t>(queued), '\0');
  if (!known || (queued > 0 && ::read(inotify_.get(), bytes.data(), bytes.size()) != queued)) {
    lose_track();
    return;
  }
  for (size_t at = 0; at < bytes.size();) {
    inotify_event event{};
    std::memcpy(&event, &bytes[at], sizeof event);
    at += sizeof event;
    if ((event.mask & (IN_Q_OVERFLOW | IN_IGNORED)) != 0) lose_track();
    if (event.len > 0) deliver({event.wd, &bytes[at]}, event.mask);
    at += event.len;
  }
}

void InotifyQueue::deliver(const Key& key, uint32_t mask) {
  for (auto [each, end] = listeners_.equal_range(key); each != end; ++each) {
    const auto [listener, role] = each->second;
    if (const std::optional<FileEvent> event = meaning_of(mask, role)) listener->record(*event);
  }
}

void InotifyQueue::lose_track() {
  for (const auto& [key, entry] : listeners_) entry.first->record(FileEvent::lost_track);
}

Result<std::unique_ptr<FileEventListener>> FileEventListener::start(InotifyQueue& queue,
                                                                    const DatabaseLocation& location) {
  using Role = InotifyQueue::Role;
  const int watch = TRY(queue.watch(location));
  auto listener = std::make_unique<FileEventListener>(queue);
  const auto enter = [&](std::string_view suffix, Role role) {
    return queue.listeners_.insert({{watch, location.name(suffix)}, {listener.get(), role}});
  };
  listener->entries_ = {enter("", Role::database), enter(wal_suffix, Role::log),
                        enter(shm_suffix, Role::index)};
  return listener;
}

FileEventListener::~FileEventListener() {
  for (const auto entry : entries_) queue_.listeners_.erase(entry);
}

std::vector<FileEvent> FileEventListener::take() {
  queue_.deliver();
  return std::exchange(events_, {});
}

void FileEventListener::record(FileEvent event) {
  if (events_.empty() || events_.back() != event) events_.push_back(event);
}

}  // namespace rehome::replica
