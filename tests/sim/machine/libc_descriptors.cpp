// The C library's functions on open files and directories, for simulated processes.
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "tests/sim/machine/file_calls.h"

namespace rehome::sim {
namespace {

using enum FileOperation;

struct Listing {
  int descriptor = -1;
  std::vector<std::string> names;
  dirent entry{};
};

std::map<void*, std::unique_ptr<Listing>>& listings() {
  static auto& open = *new std::map<void*, std::unique_ptr<Listing>>;
  return open;
}

// The only real files that a simulated process reads are plugins, which each new agent hashes for its notes.
// To save time they seem to end early. The one that is loaded from a copy is shorter than that.
size_t part_of_library(size_t size, off_t offset) {
  constexpr off_t end = 32 << 10;
  return Scheduler::caller() == nullptr ? size : std::min<size_t>(size, end - std::min(end, offset));
}

int take_lock(Inode& inode, const RangeLock& wanted, bool waits) {
  while (lock_in_the_way(inode, wanted)) {
    if (!waits) return failing_with(EAGAIN);
    scheduler().wait(&inode.locks);
  }
  unlock(inode, wanted);
  inode.locks.push_back(wanted);
  return 0;
}

int lock_range(OpenFile& file, int command, struct flock& range) {
  const bool is_files_own = command == F_OFD_GETLK || command == F_OFD_SETLK;
  const RangeLock wanted{is_files_own ? static_cast<void*>(&file) : &own_descriptors(), range.l_start,
                         range.l_len == 0 ? INT64_MAX : range.l_start + range.l_len, range.l_type == F_WRLCK};
  if (command == F_GETLK || command == F_OFD_GETLK) {
    const std::optional<RangeLock> held = lock_in_the_way(*file.inode, wanted);
    range.l_type = F_UNLCK;
    if (held) range.l_type = held->is_exclusive ? F_WRLCK : F_RDLCK;
    return 0;
  }
  if (range.l_type != F_UNLCK) return take_lock(*file.inode, wanted, false);
  unlock(*file.inode, wanted);
  return 0;
}

ssize_t advance(int descriptor, ssize_t done) {
  if (done > 0) own_descriptors().find(descriptor)->offset += static_cast<size_t>(done);
  return done;
}

off_t offset_of(int descriptor) {
  const std::shared_ptr<OpenFile> file = own_descriptors().find(descriptor);
  return file ? static_cast<off_t>(file->offset) : 0;
}

void wait_for_the_disk() { scheduler().sleep(dice().between(50us, 3ms)); }

}  // namespace

STAND_IN(int, close, (int descriptor)) {
  if (!is_simulated(descriptor)) return REAL(close)(descriptor);
  if (!own_descriptors().find(descriptor)) std::abort();
  own_descriptors().close(descriptor);
  return 0;
}

STAND_IN(ssize_t, pread, (int descriptor, char* buffer, size_t size, off_t offset)) {
  if (!is_simulated(descriptor))
    return REAL(pread)(descriptor, buffer, part_of_library(size, offset), offset);
  const OpenFile* file = file_for(FileOperation::read, descriptor);
  if (file == nullptr) return -1;
  if (file->inode->is_directory()) return failing_with(EISDIR);
  if ((file->flags & O_ACCMODE) == O_WRONLY || (file->flags & O_PATH) != 0) return failing_with(EBADF);
  const std::string& bytes = file->inode->now.bytes;
  return static_cast<ssize_t>(bytes.copy(buffer, size, std::min(bytes.size(), static_cast<size_t>(offset))));
}
STAND_IN(ssize_t, pread64, (int descriptor, char* buffer, size_t size, off_t offset)) {
  return stand_in_pread(descriptor, buffer, size, offset);
}
STAND_IN(ssize_t, read, (int descriptor, char* buffer, size_t size)) {
  if (!is_simulated(descriptor)) return REAL(read)(descriptor, buffer, size);
  return advance(descriptor, stand_in_pread(descriptor, buffer, size, offset_of(descriptor)));
}

// One that fails may have written a part, unless it lies within one sector, as Linux copies page by page.
STAND_IN(ssize_t, pwrite, (int descriptor, const char* bytes, size_t size, off_t offset)) {
  if (!is_simulated(descriptor)) return REAL(pwrite)(descriptor, bytes, size, offset);
  const std::shared_ptr<OpenFile> file = own_descriptors().find(descriptor);
  if (!file || (file->flags & O_ACCMODE) == O_RDONLY) return failing_with(EBADF);
  const bool works = may_do(grow);
  constexpr size_t sector = 512;
  const size_t written = works ? size : dice().below(size + 1);
  const bool spans_sectors = static_cast<size_t>(offset) % sector + size > sector;
  if (works || spans_sectors) file->inode->write(static_cast<size_t>(offset), {bytes, written});
  return works ? static_cast<ssize_t>(size) : -1;
}
STAND_IN(ssize_t, pwrite64, (int descriptor, const char* bytes, size_t size, off_t offset)) {
  return stand_in_pwrite(descriptor, bytes, size, offset);
}
STAND_IN(ssize_t, write, (int descriptor, const char* bytes, size_t size)) {
  if (!is_simulated(descriptor)) return REAL(write)(descriptor, bytes, size);
  return advance(descriptor, stand_in_pwrite(descriptor, bytes, size, offset_of(descriptor)));
}

STAND_IN(ssize_t, copy_file_range,
         (int from, off_t* from_offset, int to, off_t* offset, size_t size, unsigned flags)) {
  if (!is_simulated(from) && !is_simulated(to))
    return REAL(copy_file_range)(from, from_offset, to, offset, size, flags);
  std::string bytes(size, '\0');
  ssize_t done = stand_in_pread(from, bytes.data(), size, *from_offset);
  if (done > 0) done = stand_in_pwrite(to, bytes.data(), static_cast<size_t>(done), *offset);
  *from_offset += std::max<ssize_t>(done, 0);
  *offset += std::max<ssize_t>(done, 0);
  return done;
}
// As std::filesystem::copy_file calls it.
STAND_IN(ssize_t, sendfile, (int to, int from, off_t* from_offset, size_t size)) {
  if (!is_simulated(to)) return REAL(sendfile)(to, from, from_offset, size);
  off_t start = 0;
  off_t offset = offset_of(to);
  return advance(
      to, ::copy_file_range(from, from_offset != nullptr ? from_offset : &start, to, &offset, size, 0));
}

// No file has holes.
STAND_IN(off_t, lseek, (int descriptor, off_t offset, int whence)) {
  if (!is_simulated(descriptor)) return REAL(lseek)(descriptor, offset, whence);
  OpenFile* file = file_for(FileOperation::read, descriptor);
  if (file == nullptr) return -1;
  const off_t size = std::ssize(file->inode->now.bytes);
  if ((whence == SEEK_DATA || whence == SEEK_HOLE) && offset >= size) return failing_with(ENXIO);
  if (whence == SEEK_HOLE) offset = size;
  if (whence == SEEK_END) offset += size;
  if (whence == SEEK_CUR) offset += offset_of(descriptor);
  file->offset = static_cast<size_t>(offset);
  return offset;
}
STAND_IN(int, fallocate, (int descriptor, int mode, off_t offset, off_t size)) {
  return is_simulated(descriptor) ? failing_with(EOPNOTSUPP)
                                  : REAL(fallocate)(descriptor, mode, offset, size);
}

STAND_IN(int, ftruncate, (int descriptor, off_t size)) {
  if (!is_simulated(descriptor)) return REAL(ftruncate)(descriptor, size);
  const OpenFile* file = file_for(size > 0 ? grow : change, descriptor);
  if (file == nullptr) return -1;
  file->inode->resize(static_cast<size_t>(size));
  return 0;
}
STAND_IN(int, ftruncate64, (int descriptor, off_t size)) { return ::ftruncate(descriptor, size); }

STAND_IN(int, fstat, (int descriptor, struct stat* status)) {
  if (!is_simulated(descriptor)) return REAL(fstat)(descriptor, status);
  const OpenFile* file = file_for(FileOperation::read, descriptor);
  if (file == nullptr) return -1;
  *status = file->inode->status();
  return 0;
}
STAND_IN(int, fstatfs, (int descriptor, struct statfs* status)) {
  if (!is_simulated(descriptor)) return REAL(fstatfs)(descriptor, status);
  *status = {.f_type = EXT4_SUPER_MAGIC};
  return 0;
}

STAND_IN(int, fsync, (int descriptor)) {
  if (!is_simulated(descriptor)) return REAL(fsync)(descriptor);
  const std::shared_ptr<OpenFile> file = own_descriptors().find(descriptor);
  if (!file || (file->flags & O_PATH) != 0) return failing_with(EBADF);
  wait_for_the_disk();
  if (!may_do(grow)) {
    file->inode->dirty_sectors.clear();
    return -1;
  }
  if (std::exchange(file->inode->has_unreported_error, false)) return failing_with(EIO);
  own_disk().sync(*file->inode);
  return 0;
}
STAND_IN(int, fdatasync, (int descriptor)) { return ::fsync(descriptor); }
STAND_IN(int, syncfs, (int descriptor)) {
  if (!is_simulated(descriptor)) return REAL(syncfs)(descriptor);
  wait_for_the_disk();
  if (!may_do(grow)) {
    own_disk().fail_to_write_back();
    return -1;
  }
  own_disk().sync_all();
  return 0;
}
// It promises nothing.
STAND_IN(int, sync_file_range, (int /*descriptor*/, off_t /*offset*/, off_t /*size*/, unsigned /*flags*/)) {
  return 0;
}

STAND_IN(int, fcntl, (int descriptor, int command, void* argument)) {
  if (!is_simulated(descriptor)) return REAL(fcntl)(descriptor, command, argument);
  const std::shared_ptr<OpenFile> file = own_descriptors().find(descriptor);
  if (!file) return failing_with(EBADF);
  if (command == F_DUPFD_CLOEXEC) return own_descriptors().add(file);
  if (command == F_GETLK || command == F_SETLK || command == F_OFD_GETLK || command == F_OFD_SETLK)
    return lock_range(*file, command, *static_cast<struct flock*>(argument));
  return failing_with(EINVAL);
}
STAND_IN(int, fcntl64, (int descriptor, int command, void* argument)) {
  return stand_in_fcntl(descriptor, command, argument);
}

// Its locks and fcntl's do not see each other, so it has a range that no file has.
STAND_IN(int, flock, (int descriptor, int how)) {
  if (!is_simulated(descriptor)) return REAL(flock)(descriptor, how);
  const std::shared_ptr<OpenFile> file = own_descriptors().find(descriptor);
  if (!file) return failing_with(EBADF);
  const RangeLock wanted{file.get(), -2, -1, (how & LOCK_EX) != 0};
  if ((how & LOCK_UN) == 0) return take_lock(*file->inode, wanted, (how & LOCK_NB) == 0);
  unlock(*file->inode, wanted);
  return 0;
}

// For SQLite's WAL index, which here never outgrows the room that is reserved.
STAND_IN(void*, mmap64, (void* hint, size_t size, int protection, int flags, int descriptor, off_t offset)) {
  if (!is_simulated(descriptor)) return REAL(mmap64)(hint, size, protection, flags, descriptor, offset);
  constexpr size_t room = size_t{64} << 10U;
  if (static_cast<size_t>(offset) + size > room) std::abort();
  std::string& bytes = own_descriptors().find(descriptor)->inode->now.bytes;
  bytes.reserve(room);
  return bytes.data() + offset;
}

STAND_IN(void*, fdopendir, (int descriptor)) {
  if (!is_simulated(descriptor)) return REAL(fdopendir)(descriptor);
  const OpenFile* file = file_for(FileOperation::read, descriptor);
  if (file == nullptr) return nullptr;
  auto listing = std::make_unique<Listing>(descriptor);
  for (const auto& [name, child] : file->inode->now.entries) listing->names.push_back(name);
  void* stream = listing.get();
  listings()[stream] = std::move(listing);
  return stream;
}
STAND_IN(void*, opendir, (const char* path)) {
  if (!is_simulated(AT_FDCWD, path)) return REAL(opendir)(path);
  const int descriptor = ::open(path, O_RDONLY | O_DIRECTORY);
  return descriptor < 0 ? nullptr : stand_in_fdopendir(descriptor);
}
STAND_IN(dirent*, readdir, (void* stream)) {
  if (!listings().contains(stream)) return REAL(readdir)(stream);
  Listing& listing = *static_cast<Listing*>(stream);
  if (listing.names.empty()) return nullptr;
  listing.entry = {};
  listing.names.back().copy(listing.entry.d_name, sizeof listing.entry.d_name - 1);
  listing.names.pop_back();
  return &listing.entry;
}
STAND_IN(int, closedir, (void* stream)) {
  const auto listing = listings().extract(stream);
  return listing ? ::close(listing.mapped()->descriptor) : REAL(closedir)(stream);
}

}  // namespace rehome::sim
