#include "plugins/data/archive/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "plugins/data/archive/paths.h"
#include "plugins/data/archive/settled.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/patterns.h"

namespace rehome::archiving {
namespace {

// Without O_NONBLOCK, a FIFO that has just replaced a file would block the walk for ever.
int open_to_read(const NameInDir& location, int flags) {
  flags |= O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  const int fd = ::openat(location.directory, location.name.c_str(), flags | O_NOATIME);
  return fd < 0 && errno == EPERM ? ::openat(location.directory, location.name.c_str(), flags) : fd;
}

EntryType type_of(const std::string& path, mode_t mode, const WalkScope& scope) {
  if (S_ISSOCK(mode) || S_ISFIFO(mode)) return EntryType::socket_or_fifo;
  if (is_too_long(path)) return EntryType::too_long;
  if (S_ISDIR(mode)) return EntryType::directory;
  if (S_ISLNK(mode)) return EntryType::symlink;
  if (!S_ISREG(mode)) return EntryType::device;
  return scope.databases.contains(path) ? EntryType::database : EntryType::file;
}

class Walker {
 public:
  Walker(const Context& context, const WalkScope& scope, const std::function<Status(const WalkEntry&)>& visit,
         const SkipFilter& skips)
      : context_(context), scope_(scope), excluded_(scope.exclude), visit_(visit), skips_(skips) {}

  Status enter(WalkEntry found) const {
    const Fd directory(open_to_read(found.location, O_DIRECTORY));
    if (!directory && means_vanished(errno) && !found.path.empty()) return {};
    if (!directory || ::fstat(directory.get(), &found.status) != 0) return unreadable(found);
    found.location = {directory.get(), "."};
    const std::vector<std::string> names = TRY(names_in(found));
    found.has_reliable_times = has_reliable_timestamps(directory.get());
    TRY(visit_(found));
    for (const std::string& name : names) {
      if (skips_ && TRY(skips_(found, name))) continue;
      TRY(context_.check_not_cancelled());
      TRY(look_at({.path = child_path(found.path, name), .location = {directory.get(), name}}, found));
    }
    return {};
  }

 private:
  Failure unreadable(const WalkEntry& found) const { return cannot_read(errno, scope_.top, found.path); }

  Result<std::vector<std::string>> names_in(const WalkEntry& found) const {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(
        ::fdopendir(::fcntl(found.location.directory, F_DUPFD_CLOEXEC, 0)), ::closedir);
    if (!stream) return unreadable(found);
    std::vector<std::string> names;
    for (errno = 0; const dirent* entry = ::readdir(stream.get()); errno = 0) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
    if (errno != 0 && !means_vanished(errno)) return unreadable(found);
    std::sort(names.begin(), names.end());
    // A name that is removed and made again may be listed twice.
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

  bool is_named_as_sidecar(const WalkEntry& found) const {
    const std::optional<std::string> database = database_beside(found.path, S_ISDIR(found.status.st_mode));
    return database && scope_.databases.contains(*database);
  }

  // A database that moves as plain bytes is complete only with its WAL or journal, so `exclude` does not
  // apply to those.
  bool completes_plain_database(const WalkEntry& found) const {
    const std::optional<std::string> database = database_beside(found.path, false);
    if (!database || found.path.ends_with("-shm") || scope_.databases.contains(*database) ||
        excluded_.matches(*database))
      return false;
    const std::string name(name_part(*database));
    return ::faccessat(found.location.directory, name.c_str(), F_OK, 0) == 0 &&
           has_sidecar_content(found.location.directory, found.location.name);
  }

  Status look_at(WalkEntry found, const WalkEntry& parent) const {
    if (is_reserved(found.path)) {
      found.type = EntryType::excluded;
      return is_unrenamable_dir(scope_.top) ? Status() : visit_(found);
    }
    if (excluded_.matches(found.path) && !completes_plain_database(found)) {
      found.type = EntryType::excluded;
      return is_named_as_sidecar(found) ? Status() : visit_(found);
    }
    if (::fstatat(found.location.directory, found.location.name.c_str(), &found.status,
                  AT_SYMLINK_NOFOLLOW) != 0) {
      return means_vanished(errno) ? Status() : unreadable(found);
    }
    if (is_named_as_sidecar(found) && (S_ISDIR(found.status.st_mode) ||
                                       has_sidecar_content(found.location.directory, found.location.name))) {
      return {};
    }
    found.has_reliable_times = parent.has_reliable_times && found.status.st_dev == parent.status.st_dev;
    found.type = type_of(found.path, found.status.st_mode, scope_);
    return found.type == EntryType::directory ? enter(std::move(found)) : visit_(found);
  }

  const Context& context_;
  const WalkScope& scope_;
  Patterns excluded_;
  const std::function<Status(const WalkEntry&)>& visit_;
  const SkipFilter& skips_;
};

}  // namespace

Status walk(const Context& context, const WalkScope& scope,
            const std::function<Status(const WalkEntry&)>& visit, const SkipFilter& skips) {
  const File top = TRY(File::open(scope.top, O_PATH | O_DIRECTORY));
  return Walker(context, scope, visit, skips)
      .enter({.type = EntryType::directory, .location = {top.fd(), "."}});
}

Result<std::optional<OpenFile>> open_found(const Path& top, const WalkEntry& found) {
  Fd fd(open_to_read(found.location, 0));
  if (!fd && means_vanished(errno)) return std::nullopt;
  if (!fd) return cannot_read(errno, top, found.path);
  File file(std::move(fd), display_path(top, found.path));
  const struct stat status = TRY(file.status());
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return OpenFile{std::move(file), status};
}

bool means_vanished(int number) {
  return number == ENOENT || number == ENOTDIR || number == ELOOP || number == ENXIO;
}

Failure changed_while_read(const Path& top, std::string_view path) {
  return waiting(Code::conflict, "{} changed while it was being read; stop what writes to it",
                 display_path(top, path));
}

Failure cannot_read(int number, const Path& top, std::string_view path) {
  if (number != EACCES) return os_error(number, "cannot read", display_path(top, path));
  return waiting(Code::forbidden,
                 "rehome may not read {}; change its permissions, or leave it behind with apps.NAME.exclude",
                 display_path(top, path));
}

}  // namespace rehome::archiving
