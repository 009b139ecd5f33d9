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

// From the top down, so that a folder which appears meanwhile is either watched or announced.
Watcher::Watch::Watch(Watcher& watcher, const Path& root, const ObjectKey& key) : watcher_(watcher) {
  const std::lock_guard lock(watcher.mutex_);
  interest_ = watcher.interests_.emplace(watcher.interests_.end());
  if (!watcher.inotify_) watcher.inotify_ = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  Path folder = root;
  for (const std::string_view name : split(key.whole, '/')) {
    const int watch = ::inotify_add_watch(watcher.inotify_.get(), folder.c_str(), changes);
    if (watch < 0) {
      deaf_ = errno != ENOENT || interest_->names.empty();
      return;
    }
    interest_->names.push_back({watch, std::string(name)});
    folder /= name;
  }
}

Watcher::Watch::~Watch() {
  const std::lock_guard lock(watcher_.mutex_);
  const std::vector<Name> names = std::move(interest_->names);
  watcher_.interests_.erase(interest_);
  for (const Name& name : names) {
    if (!watcher_.is_watched(name.watch)) ::inotify_rm_watch(watcher_.inotify_.get(), name.watch);
  }
}

bool Watcher::Watch::stirs_within(Duration patience) {
  if (deaf_) {
    std::this_thread::sleep_for(patience);
    return true;
  }
  std::unique_lock lock(watcher_.mutex_);
  if (interest_->stirred) return true;
  if (watcher_.reading_) {
    watcher_.read_.wait_for(lock, patience);
    return interest_->stirred;
  }
  watcher_.reading_ = true;
  pollfd readable{.fd = watcher_.inotify_.get(), .events = POLLIN};
  lock.unlock();
  const bool ready = ::poll(&readable, 1, static_cast<int>(patience.count())) > 0;
  lock.lock();
  if (ready) watcher_.read_events();
  watcher_.reading_ = false;
  watcher_.read_.notify_all();
  return interest_->stirred;
}

void Watcher::read_events() {
  std::array<char, 8192> buffer{};
  const ssize_t size = ::read(inotify_.get(), buffer.data(), buffer.size());
  for (size_t at = 0; static_cast<ssize_t>(at) < size;) {
    inotify_event event{};
    std::memcpy(&event, &buffer[at], sizeof event);
    at += sizeof event;
    stir(event.wd, event.len == 0 ? "" : &buffer[at]);
    at += event.len;
  }
}

// An event with no name is about the folder itself, and one with no watch says that events were lost.
void Watcher::stir(int watch, std::string_view name) {
  for (Interest& interest : interests_) {
    for (const Name& wanted : interest.names) {
      if (watch < 0 || (wanted.watch == watch && (name.empty() || wanted.name == name)))
        interest.stirred = true;
    }
  }
}

bool Watcher::is_watched(int watch) const {
  for (const Interest& interest : interests_) {
    for (const Name& wanted : interest.names) {
      if (wanted.watch == watch) return true;
    }
  }
  return false;
}

}  // namespace rehome::store_dir
