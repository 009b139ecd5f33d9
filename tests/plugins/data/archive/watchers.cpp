#include "tests/plugins/data/archive/watchers.h"

#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

namespace rehome::testing {
namespace {

std::optional<Names>& synced() {
  thread_local std::optional<Names> names;
  return names;
}

}  // namespace

Names files_opened(const Path& top, const std::function<void()>& work) {
  const Fd events(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  std::map<int, Path> watched{{::inotify_add_watch(events.get(), top.c_str(), IN_OPEN), ""}};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top)) {
    if (!fs::is_directory(entry.symlink_status())) continue;
    watched[::inotify_add_watch(events.get(), entry.path().c_str(), IN_OPEN)] =
        entry.path().lexically_relative(top);
  }
  check(watched.contains(-1) ? -1 : 0);
  work();
  Names names;
  std::string bytes(mib, '\0');
  const ssize_t size = ::read(events.get(), bytes.data(), bytes.size());
  for (ssize_t at = 0; at < size;) {
    inotify_event event{};
    std::memcpy(&event, &bytes[at], sizeof event);
    at += sizeof event;
    if (event.len > 0 && (event.mask & IN_ISDIR) == 0) names.insert(watched.at(event.wd) / &bytes[at]);
    at += event.len;
  }
  return names;
}

Names paths_synced(const std::function<void()>& work) {
  synced().emplace();
  work();
  return std::exchange(synced(), std::nullopt).value();
}

}  // namespace rehome::testing

// These two stand before the C library's.
extern "C" int syncfs(int fd) noexcept {
  if (auto& names = rehome::testing::synced()) names->insert("everything");
  return static_cast<int>(::syscall(SYS_syncfs, fd));
}

extern "C" int fsync(int fd) {
  if (auto& names = rehome::testing::synced()) {
    names->insert(std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd)));
  }
  return static_cast<int>(::syscall(SYS_fsync, fd));
}
