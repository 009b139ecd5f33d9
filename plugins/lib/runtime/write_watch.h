// Reports which process creates or writes which file, on all of this box's local file systems.
// FileUseTracker's thread uses it. It is built on fanotify, and so needs root. It never delays a process, and
// keeps no file or mount busy.
#pragma once

#include <functional>
#include <map>

#include "sdk/internal/os/files.h"

namespace rehome::runtime {

// Not thread-safe.
class WriteWatch {
 public:
  // Returns nothing if this process may not use fanotify, or no file system can be watched.
  static std::optional<WriteWatch> begin();

  // The descriptor is readable when there are events.
  int fd() const { return group_.get(); }
  // Starts watching any file systems that were mounted since the last call.
  void mark_file_systems();

  // Returns the path of an event's file, or an empty path if its folder is gone. It costs a few system calls,
  // and is valid only during the callback.
  using Locate = std::function<Path()>;
  // Reads one buffer of waiting events, and calls `on_event` for each. It does not block.
  void read_events(const std::function<void(int64_t pid, const Locate&)>& on_event) const;

 private:
  using FileSystemId = std::pair<int, int>;

  explicit WriteWatch(Fd group) : group_(std::move(group)) {}
  Path locate(std::string_view record) const;

  Fd group_;
  std::map<FileSystemId, Path> mounts_;
  std::map<Path, Path> overlays_;  // The mount point of each overlay, by its upper layer.
};

}  // namespace rehome::runtime
