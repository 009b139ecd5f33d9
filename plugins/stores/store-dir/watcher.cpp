#include "plugins/stores/store-dir/watcher.h"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

namespace rehome::store_dir {
namespace {

constexpr uint32_t changes = IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_DELETE_SELF | IN_ONLYDIR;

}  // namespace

// Adds the watches from the top down, so that a folder which appears meanwhile is either watched or causes an
// event.
KeyWatcher::Watch::Watch(KeyWatcher& watcher, const Path& root, const ObjectKey& key) : watcher_(watcher) {
  const Lock lock(watcher.mutex_);
  subscription_ = watcher.subscriptions_.emplace(watcher.subscriptions_.end());
  if (!watcher.inotify_) watcher.inotify_ = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  Path folder = root;
  for (const std::string_view name : split(key.whole, '/')) {
    const int watch = ::inotify_add_watch(watcher.inotify_.get(), folder.c_str(), changes);
    if (watch < 0) {
      must_poll_ = errno != ENOENT || subscription_->names.empty();
      return;
    }
    subscription_->names.push_back({watch, std::string(name)});
    folder /= name;
  }
}

KeyWatcher::Watch::~Watch() {
  const Lock lock(watcher_.mutex_);
  const std::vector<Name> names = std::move(subscription_->names);
  watcher_.subscriptions_.erase(subscription_);
  for (const Name& name : names) {
    if (!watcher_.is_watched(name.watch)) ::inotify_rm_watch(watcher_.inotify_.get(), name.watch);
  }
}

bool KeyWatcher::Watch::wait_for_change(Duration patience) {
  if (must_poll_) {
    std::this_thread::sleep_for(patience);
    return true;
  }
  Lock lock(watcher_.mutex_);
  if (subscription_->changed) return true;
  if (watcher_.reading_) {
    lock.wait_for(watcher_.events_read_, patience);
    return subscription_->changed;
  }
  watcher_.reading_ = true;
  pollfd readable{.fd = watcher_.inotify_.get(), .events = POLLIN};
  lock.unlock();
  const bool ready = ::poll(&readable, 1, static_cast<int>(patience.count())) > 0;
  lock.lock();
  if (ready) watcher_.read_events();
  watcher_.reading_ = false;
  watcher_.events_read_.notify_all();
  return subscription_->changed;
}

void KeyWatcher::read_events() {
  std::array<char, 8192> buffer{};
  const ssize_t size = ::read(inotify_.get(), buffer.data(), buffer.size());
  for (size_t at = 0; static_cast<ssize_t>(at) < size;) {
    inotify_event event{};
    std::memcpy(&event, &buffer[at], sizeof event);
    at += sizeof event;
    mark_changed(event.wd, event.len == 0 ? "" : &buffer[at]);
    at += event.len;
  }
}

// An event with no name is about the folder itself, and one with no watch says that events were lost.
void KeyWatcher::mark_changed(int watch, std::string_view name) {
  for (Subscription& subscription : subscriptions_) {
    for (const Name& wanted : subscription.names) {
      if (watch < 0 || (wanted.watch == watch && (name.empty() || wanted.name == name)))
        subscription.changed = true;
    }
  }
}

bool KeyWatcher::is_watched(int watch) const {
  for (const Subscription& subscription : subscriptions_) {
    for (const Name& wanted : subscription.names) {
      if (wanted.watch == watch) return true;
    }
  }
  return false;
}

}  // namespace rehome::store_dir
