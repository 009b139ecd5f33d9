#include "plugins/lib/runtime/path_kinds.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/patterns.h"

namespace rehome::runtime {

bool is_system_path(const Path& path) {
  static const Patterns system({"/proc", "/sys", "/dev", "/run", "/var/run", "/var/lock", "/usr", "/bin",
                                "/sbin", "/lib", "/lib64", "__pycache__"});
  return system.covers(path.relative_path().native());
}

bool is_log(const Path& path) {
  static const Patterns logs({"log", "logs", "*.log", "*.log.*", "*.log-*", "*_log", "nohup.out"});
  return logs.covers(path.relative_path().native());
}

bool is_temporary(const Path& path, Time app_started) {
  static const Patterns names({"*.tmp", "*.temp", "*.pid", "*.lock", "*.sock", "*~"});
  if (names.matches(path.relative_path().native())) return true;
  for (const Path top : {"/tmp", "/var/tmp"}) {
    if (!is_within(path, top)) continue;
    if (path == top) return true;
    const Path first = top / *path.lexically_relative(top).begin();
    std::error_code absent;
    return !std::filesystem::is_directory(first, absent) || birth_of(first) >= app_started ||
           first.filename().native().starts_with("systemd-private-");
  }
  return false;
}

std::optional<Time> birth_of(const Path& path) {
  struct statx found {};
  if (::statx(AT_FDCWD, path.c_str(), 0, STATX_BTIME, &found) != 0 || (found.stx_mask & STATX_BTIME) == 0)
    return std::nullopt;
  return Time::of({found.stx_btime.tv_sec, found.stx_btime.tv_nsec});
}

Path without_sidecar_suffix(const Path& path) {
  const std::string& name = path.native();
  for (const std::string_view suffix : sidecar_suffixes) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return path;
}

}  // namespace rehome::runtime
