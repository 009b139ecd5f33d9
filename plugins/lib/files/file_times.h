// Decisions that depend on a file's creation time or change time. The archive, the replica, the standby
// plugin and the runtimes use them.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// Returns when the file was created, or nothing if it is absent or its file system does not record that.
// `directory` and `flags` are as for statx(2).
inline std::optional<Time> birth_of(const Path& path, int directory = AT_FDCWD, int flags = 0) {
  struct statx found {};
  if (::statx(directory, path.c_str(), flags, STATX_BTIME, &found) != 0 ||
      (found.stx_mask & STATX_BTIME) == 0)
    return std::nullopt;
  return Time::of({found.stx_btime.tv_sec, found.stx_btime.tv_nsec});
}

// For a database that a survey of the directory did not list: returns true if it was created too late to be
// listed. Otherwise it is an older file, such as one that was renamed since. Returns false if the creation
// time is unknown. `name` is relative to the descriptor `directory`, which may be AT_FDCWD.
inline bool is_newer_than_survey(int directory, const Path& name, Time surveyed_at) {
  // A new database is an empty file until its first commit, and a survey does not list an empty file as one.
  constexpr Duration until_first_commit = 1s;
  const std::optional<Time> born = birth_of(name, directory, AT_SYMLINK_NOFOLLOW);
  return born && *born + until_first_commit >= surveyed_at;
}

// Returns true if any write at `now` or later is certain to give the file a change time other than `changed`.
// Only then does an unchanged time prove unchanged content.
inline bool has_settled(const timespec& changed, Time now) {
  // The kernel's clock ticks at least every 10 ms. A time with no fraction suggests a file system that stores
  // whole seconds.
  return Time::of(changed) + (changed.tv_nsec == 0 ? 2050ms : 50ms) < now;
}

}  // namespace rehome
