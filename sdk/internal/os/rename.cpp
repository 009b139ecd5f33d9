#include "sdk/internal/os/rename.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace rehome {
namespace {

Status rename_without_replacing(const Path& from, const Path& to) {
  int renamed = ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
  // Some file systems, NFS among them, do not know the flag.
  if (renamed != 0 && errno == EINVAL) {
    if (TRY(is_present(to))) return os_error(EEXIST, "cannot rename to", to.native());
    renamed = ::rename(from.c_str(), to.c_str());
  }
  if (renamed == 0) return {};
  const int number = errno;
  return os_error(number, "cannot rename", text("{} to {}", from, to));
}

}  // namespace

Status rename_unsynced(const Path& from, const Path& to) {
  // Only root can give a directory another parent without the right to write to it.
  const std::optional<struct stat> found = TRY(inspect(from));
  const bool is_shut =
      found && S_ISDIR(found->st_mode) && (found->st_mode & S_IWUSR) == 0 && ::geteuid() != 0;
  if (is_shut) ::chmod(from.c_str(), found->st_mode | S_IWUSR);
  Status renamed = rename_without_replacing(from, to);
  if (is_shut) ::chmod((renamed ? to : from).c_str(), found->st_mode);
  return renamed;
}

}  // namespace rehome
