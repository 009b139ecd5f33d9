// Tells a database that is newer than a survey from one that was renamed, by the time of its creation.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"

namespace rehome {

inline std::optional<Time> birth_of(const Path& path, int directory = AT_FDCWD, int flags = 0) {
  struct statx found {};
  if (::statx(directory, path.c_str(), flags, STATX_BTIME, &found) != 0 ||
      (found.stx_mask & STATX_BTIME) == 0)
    return std::nullopt;
  return Time::of({found.stx_btime.tv_sec, found.stx_btime.tv_nsec});
}

// For a database that the survey does not list. False if the file is absent, or its file system does not
// tell. `name` is relative to `directory`, which may be AT_FDCWD.
inline bool is_newer_than_survey(int directory, const Path& name, Time surveyed_at) {
  // A database is an empty file until its first commit, and no survey lists that.
  constexpr Duration until_first_commit = 1s;
  const std::optional<Time> born = birth_of(name, directory, AT_SYMLINK_NOFOLLOW);
  return born && *born + until_first_commit >= surveyed_at;
}

// Whether a write at `now` or later would give the file another change time.
inline bool has_settled(const timespec& changed, Time now) {
  // The kernel's clock ticks at least every 10 ms. A time with no fraction hints at a coarser file system.
  return Time::of(changed) + (changed.tv_nsec == 0 ? 2050ms : 50ms) < now;
}

}  // namespace rehome
