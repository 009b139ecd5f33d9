// What app-supervisor and app-exec do with an instance's cgroup. runtime-process makes it, in limits.h.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "sdk/internal/os/files.h"

namespace rehome::runtime {

inline Status write_control_file(const Path& path, std::string_view value) {
  const File file = TRY(File::open(path, O_WRONLY | O_CREAT | O_TRUNC));
  if (::write(file.fd(), value.data(), value.size()) < 0)
    return os_error(errno, "cannot write", path.native());
  return {};
}

// Moves this process into the group. Does nothing if `group` is empty.
inline Status join_control_group(const Path& group) {
  return group.empty() ? Status() : write_control_file(group / "cgroup.procs", std::to_string(::getpid()));
}

// Returns how many of the group's processes the kernel has killed for want of memory, or 0 if that is not
// known.
inline int64_t oom_kills_in(const Path& group) {
  constexpr std::string_view label = "\noom_kill ";
  const std::string events = group.empty() ? "" : read_file(group / "memory.events").value_or("");
  const size_t at = events.find(label);
  return at == std::string::npos ? 0 : std::strtoll(events.c_str() + at + label.size(), nullptr, 10);
}

}  // namespace rehome::runtime
