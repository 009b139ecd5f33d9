// The C library's functions on paths, for simulated processes.
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "tests/sim/machine/file_calls.h"

namespace rehome::sim {
namespace {

using enum FileOperation;

constexpr mode_t permissions = 07777;
constexpr mode_t usual_umask = 022;

int change_attributes(int directory, const char* path, int flags,
                      const std::function<void(Attributes&)>& edit) {
  const Lookup found = look_up_for(change, directory, path, flags);
  if (const int error = found.error_if_absent()) return failing_with(error);
  edit(found.inode->now.attributes);
  found.inode->touch();
  return 0;
}

int create(int directory, const char* path, mode_t mode, std::string_view link_target) {
  const Lookup found = look_up_for(grow, directory, path, AT_SYMLINK_NOFOLLOW);
  if (const int error = found.error_if_present()) return failing_with(error);
  own_disk().create(found.slot, mode, link_target);
  return 0;
}

int error_in_replacing(const Inode& moved, const Inode& replaced) {
  if (moved.is_directory() != replaced.is_directory()) return moved.is_directory() ? ENOTDIR : EISDIR;
  return replaced.now.entries.empty() ? 0 : ENOTEMPTY;
}

const Inode& mount_of(const Lookup& found) {
  return (found.inode->is_directory() ? found.inode : found.slot.directory)->mount();
}

std::string path_of(const Inode& directory) {
  for (const auto& [name, child] : directory.parent->now.entries) {
    if (child == &directory) return path_of(*directory.parent) + "/" + name;
  }
  return "";
}

std::string through(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

}  // namespace

STAND_IN(int, openat, (int directory, const char* path, int flags, mode_t mode)) {
  if (!is_simulated(directory, path)) return REAL(openat)(directory, path, flags, mode);
  const bool creates = (flags & O_CREAT) != 0;
  Lookup found = look_up_for(creates ? grow : FileOperation::read, directory, path,
                             (flags & (O_NOFOLLOW | O_EXCL)) != 0 ? AT_SYMLINK_NOFOLLOW : 0);
  if (found.error != 0) return failing_with(found.error);
  if (creates && found.inode != nullptr && (flags & O_EXCL) != 0) return failing_with(EEXIST);
  if (creates && found.inode == nullptr)
    found.inode = &own_disk().create(found.slot, S_IFREG | (mode & permissions & ~usual_umask));
  if (found.inode == nullptr) return failing_with(ENOENT);
  if ((flags & O_DIRECTORY) != 0 && !found.inode->is_directory()) return failing_with(ENOTDIR);
  if (found.inode->is_symlink() && (flags & O_PATH) == 0) return failing_with(ELOOP);
  if (found.inode->is_directory() && (flags & O_ACCMODE) != O_RDONLY) return failing_with(EISDIR);
  if ((flags & O_TRUNC) != 0) found.inode->resize(0);
  return own_descriptors().add(std::make_shared<OpenFile>(found.inode, flags));
}
STAND_IN(int, open, (const char* path, int flags, mode_t mode)) {
  return ::openat(AT_FDCWD, path, flags, mode);
}
STAND_IN(int, open64, (const char* path, int flags, mode_t mode)) { return ::open(path, flags, mode); }
STAND_IN(int, mkostemp, (char* pattern, int flags)) {
  if (!is_simulated(AT_FDCWD, pattern)) return REAL(mkostemp)(pattern, flags);
  constexpr size_t digits = 6;
  std::to_string(100'000 + dice().below(900'000)).copy(pattern + std::strlen(pattern) - digits, digits);
  return ::open(pattern, flags | O_RDWR | O_CREAT | O_EXCL, 0600);
}

STAND_IN(int, fstatat, (int directory, const char* path, struct stat* status, int flags)) {
  if (!is_simulated(directory, path)) return REAL(fstatat)(directory, path, status, flags);
  const Lookup found = look_up_for(FileOperation::read, directory, path, flags);
  if (const int error = found.error_if_absent()) return failing_with(error);
  *status = found.inode->status();
  return 0;
}
STAND_IN(int, stat, (const char* path, struct stat* status)) { return ::fstatat(AT_FDCWD, path, status, 0); }
STAND_IN(int, lstat, (const char* path, struct stat* status)) {
  return ::fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}
STAND_IN(int, stat64, (const char* path, struct stat* status)) { return ::stat(path, status); }
STAND_IN(int, lstat64, (const char* path, struct stat* status)) { return ::lstat(path, status); }

// With no more than rehome asks for.
STAND_IN(int, statx, (int directory, const char* path, int flags, unsigned mask, struct statx* status)) {
  if (!is_simulated(directory, path)) return REAL(statx)(directory, path, flags, mask, status);
  const Lookup found = look_up_for(FileOperation::read, directory, path, flags);
  if (const int error = found.error_if_absent()) return failing_with(error);
  *status = {};
  status->stx_mode = static_cast<uint16_t>(found.inode->now.attributes.mode);
  status->stx_ino = found.inode->number;
  status->stx_btime = {found.inode->born.tv_sec, static_cast<uint32_t>(found.inode->born.tv_nsec)};
  status->stx_mnt_id = mount_of(found).number;
  status->stx_attributes = found.inode->is_mount_point ? STATX_ATTR_MOUNT_ROOT : 0;
  return 0;
}

STAND_IN(int, faccessat, (int directory, const char* path, int wanted, int flags)) {
  if (!is_simulated(directory, path)) return REAL(faccessat)(directory, path, wanted, flags);
  struct stat status {};
  return ::fstatat(directory, path, &status, flags);
}
STAND_IN(int, access, (const char* path, int wanted)) { return ::faccessat(AT_FDCWD, path, wanted, 0); }

STAND_IN(int, statvfs, (const char* path, struct statvfs* status)) {
  if (!is_simulated(AT_FDCWD, path)) return REAL(statvfs)(path, status);
  *status = {.f_bsize = 4096, .f_frsize = 4096, .f_bavail = 1 << 20};
  return 0;
}

STAND_IN(ssize_t, readlinkat, (int directory, const char* path, char* target, size_t size)) {
  if (!is_simulated(directory, path)) return REAL(readlinkat)(directory, path, target, size);
  const Lookup found = look_up_for(FileOperation::read, directory, path, AT_SYMLINK_NOFOLLOW);
  if (const int error = found.error_if_absent()) return failing_with(error);
  return found.inode->is_symlink() ? static_cast<ssize_t>(found.inode->now.bytes.copy(target, size))
                                   : failing_with(EINVAL);
}
STAND_IN(ssize_t, readlink, (const char* path, char* target, size_t size)) {
  return ::readlinkat(AT_FDCWD, path, target, size);
}

STAND_IN(char*, realpath, (const char* path, char* resolved)) {
  if (!is_simulated(AT_FDCWD, path)) return REAL(realpath)(path, resolved);
  const Lookup found = look_up_for(FileOperation::read, AT_FDCWD, path, 0);
  errno = found.error_if_absent();
  if (errno != 0) return nullptr;
  std::string real = found.inode->is_directory() ? path_of(*found.inode)
                                                 : path_of(*found.slot.directory) + "/" + found.slot.name;
  if (real.empty()) real = "/";
  return resolved != nullptr ? static_cast<char*>(std::memcpy(resolved, real.c_str(), real.size() + 1))
                             : ::strdup(real.c_str());
}

STAND_IN(int, mkdirat, (int directory, const char* path, mode_t mode)) {
  if (!is_simulated(directory, path)) return REAL(mkdirat)(directory, path, mode);
  return create(directory, path, S_IFDIR | (mode & permissions & ~usual_umask), {});
}
STAND_IN(int, mkdir, (const char* path, mode_t mode)) { return ::mkdirat(AT_FDCWD, path, mode); }
STAND_IN(int, symlinkat, (const char* target, int directory, const char* path)) {
  if (!is_simulated(directory, path)) return REAL(symlinkat)(target, directory, path);
  return create(directory, path, S_IFLNK | 0777, target);
}
STAND_IN(int, symlink, (const char* target, const char* path)) { return ::symlinkat(target, AT_FDCWD, path); }

STAND_IN(int, linkat, (int from_directory, const char* from, int directory, const char* path, int flags)) {
  if (!is_simulated(directory, path)) return REAL(linkat)(from_directory, from, directory, path, flags);
  const Lookup to = look_up_for(grow, directory, path, AT_SYMLINK_NOFOLLOW);
  const Lookup found = look_up(from_directory, from, AT_SYMLINK_NOFOLLOW);
  if (const int error = found.error_if_absent()) return failing_with(error);
  if (const int error = to.error_if_present()) return failing_with(error);
  if (found.inode->is_directory()) return failing_with(EPERM);
  if (&mount_of(found) != &to.slot.directory->mount()) return failing_with(EXDEV);
  own_disk().link(*found.inode, to.slot);
  return 0;
}
STAND_IN(int, link, (const char* from, const char* path)) {
  return ::linkat(AT_FDCWD, from, AT_FDCWD, path, 0);
}

STAND_IN(int, unlinkat, (int directory, const char* path, int flags)) {
  if (!is_simulated(directory, path)) return REAL(unlinkat)(directory, path, flags);
  const Lookup found = look_up_for(change, directory, path, AT_SYMLINK_NOFOLLOW);
  if (const int error = found.error_if_absent()) return failing_with(error);
  if (found.inode->is_directory() != ((flags & AT_REMOVEDIR) != 0))
    return failing_with(found.inode->is_directory() ? EISDIR : ENOTDIR);
  if (found.inode->is_mount_point) return failing_with(EBUSY);
  if (!found.inode->now.entries.empty()) return failing_with(ENOTEMPTY);
  own_disk().unlink(found.slot);
  return 0;
}
STAND_IN(int, unlink, (const char* path)) { return ::unlinkat(AT_FDCWD, path, 0); }
STAND_IN(int, rmdir, (const char* path)) { return ::unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }

STAND_IN(int, renameat2,
         (int from_directory, const char* from, int directory, const char* path, unsigned flags)) {
  if (!is_simulated(directory, path)) return REAL(renameat2)(from_directory, from, directory, path, flags);
  const Lookup to = look_up_for(grow, directory, path, AT_SYMLINK_NOFOLLOW);
  const Lookup found = look_up(from_directory, from, AT_SYMLINK_NOFOLLOW);
  if (const int error =
          (flags & RENAME_NOREPLACE) != 0 && found.inode != nullptr ? to.error_if_present() : to.error)
    return failing_with(error);
  if (const int error = found.error_if_absent()) return failing_with(error);
  if (found.inode == to.inode) return 0;
  if (found.inode->is_mount_point || (to.inode != nullptr && to.inode->is_mount_point))
    return failing_with(EBUSY);
  if (&mount_of(found) != &to.slot.directory->mount()) return failing_with(EXDEV);
  if (const int error = to.inode != nullptr ? error_in_replacing(*found.inode, *to.inode) : 0)
    return failing_with(error);
  own_disk().rename(found.slot, to.slot);
  return 0;
}
STAND_IN(int, rename, (const char* from, const char* path)) {
  return ::renameat2(AT_FDCWD, from, AT_FDCWD, path, 0);
}

STAND_IN(int, fchmodat, (int directory, const char* path, mode_t mode, int flags)) {
  if (!is_simulated(directory, path)) return REAL(fchmodat)(directory, path, mode, flags);
  return change_attributes(directory, path, flags,
                           [&](Attributes& own) { own.mode = (own.mode & S_IFMT) | (mode & permissions); });
}
STAND_IN(int, chmod, (const char* path, mode_t mode)) { return ::fchmodat(AT_FDCWD, path, mode, 0); }
STAND_IN(int, fchmod, (int descriptor, mode_t mode)) { return ::chmod(through(descriptor).c_str(), mode); }

STAND_IN(int, fchownat, (int directory, const char* path, uid_t owner, gid_t group, int flags)) {
  if (!is_simulated(directory, path)) return REAL(fchownat)(directory, path, owner, group, flags);
  return change_attributes(directory, path, flags, [&](Attributes& own) {
    if (owner != static_cast<uid_t>(-1)) own.owner = owner;
    if (group != static_cast<gid_t>(-1)) own.group = group;
  });
}
STAND_IN(int, chown, (const char* path, uid_t owner, gid_t group)) {
  return ::fchownat(AT_FDCWD, path, owner, group, 0);
}
STAND_IN(int, fchown, (int descriptor, uid_t owner, gid_t group)) {
  return ::chown(through(descriptor).c_str(), owner, group);
}

STAND_IN(int, utimensat, (int directory, const char* path, const timespec* times, int flags)) {
  if (!is_simulated(directory, path)) return REAL(utimensat)(directory, path, times, flags);
  return change_attributes(directory, path, flags, [&](Attributes& own) { own.modified = times[1]; });
}

STAND_IN(ssize_t, llistxattr, (const char* path, char* names, size_t size)) {
  return is_simulated(AT_FDCWD, path) ? failing_with(ENOTSUP) : REAL(llistxattr)(path, names, size);
}

}  // namespace rehome::sim
