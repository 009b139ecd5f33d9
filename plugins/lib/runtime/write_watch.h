// Hears which process creates or writes which file, on all of this box's local file systems. It uses
// fanotify, and so takes root. It never holds a process up, and keeps no file or mount busy.
#pragma once

#include <functional>
#include <map>

#include "sdk/internal/os/files.h"

namespace rehome::runtime {

class WriteWatch {
 public:
  // Nothing if this process may not watch.
  static std::optional<WriteWatch> begin();

  // Readable when there are events.
  int fd() const { return group_.get(); }
  // Takes in the file systems that were mounted since the last call.
  void mark_file_systems();

  // Gives the file's path, or an empty one if its folder is gone. It costs some system calls.
  using Locate = std::function<Path()>;
  // Calls `hear` for each event that is waiting.
  void read_events(const std::function<void(int64_t pid, const Locate&)>& on_event) const;

 private:
  using FileSystemId = std::pair<int, int>;

  explicit WriteWatch(Fd group) : group_(std::move(group)) {}
  Path locate(std::string_view record) const;

  Fd group_;
  std::map<FileSystemId, Path> mounts_;
  std::map<Path, Path> overlays_;  // The mount point of each, by its upper layer.
};

}  // namespace rehome::runtime
