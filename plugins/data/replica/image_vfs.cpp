#include "plugins/data/replica/image_vfs.h"

#include <cerrno>

namespace rehome::replica {
namespace {

struct ImageFile {
  sqlite3_file base;
  const Image* image;
  int last_errno = 0;
};

const Image& image_of(sqlite3_file* file) { return *reinterpret_cast<ImageFile*>(file)->image; }

int read_image(sqlite3_file* file, void* buffer, int size, sqlite3_int64 offset) {
  const Image& image = image_of(file);
  if (!image.read(offset, {static_cast<char*>(buffer), static_cast<size_t>(size)})) {
    reinterpret_cast<ImageFile*>(file)->last_errno = EIO;
    return SQLITE_IOERR_READ;
  }
  return offset + size > image.size() ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

int size_of_image(sqlite3_file* file, sqlite3_int64* size) {
  *size = image_of(file).size();
  return SQLITE_OK;
}

int control_image(sqlite3_file* file, int operation, void* answer) {
  if (operation != SQLITE_FCNTL_LAST_ERRNO) return SQLITE_NOTFOUND;
  *static_cast<int*>(answer) = reinterpret_cast<ImageFile*>(file)->last_errno;
  return SQLITE_OK;
}

constexpr sqlite3_io_methods image_methods{
    .iVersion = 1,
    .xClose = [](sqlite3_file*) { return SQLITE_OK; },
    .xRead = read_image,
    .xWrite = [](sqlite3_file*, const void*, int, sqlite3_int64) { return SQLITE_READONLY; },
    .xTruncate = [](sqlite3_file*, sqlite3_int64) { return SQLITE_READONLY; },
    .xSync = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xFileSize = size_of_image,
    .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xCheckReservedLock = [](sqlite3_file*, int*) { return SQLITE_IOERR_CHECKRESERVEDLOCK; },
    .xFileControl = control_image,
    .xSectorSize = [](sqlite3_file*) { return 0; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_IMMUTABLE; }};

int open_image(sqlite3_vfs* vfs, const char*, sqlite3_file* file, int flags, int* granted) {
  file->pMethods = nullptr;
  if ((flags & SQLITE_OPEN_MAIN_DB) == 0) return SQLITE_CANTOPEN;
  *reinterpret_cast<ImageFile*>(file) = {{&image_methods}, static_cast<const Image*>(vfs->pAppData)};
  if (granted) *granted = flags;
  return SQLITE_OK;
}

}  // namespace

ImageVfs::ImageVfs(const Image& image) : name_("rehome-" + random_hex(8)), vfs_(*sqlite3_vfs_find(nullptr)) {
  vfs_.szOsFile = sizeof(ImageFile);
  vfs_.zName = name_.c_str();
  vfs_.pAppData = const_cast<Image*>(&image);
  vfs_.xOpen = open_image;
  vfs_.xDelete = [](sqlite3_vfs*, const char*, int) { return SQLITE_READONLY; };
  vfs_.xAccess = [](sqlite3_vfs*, const char*, int, int* found) { return *found = 0; };
  vfs_.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* full) {
    sqlite3_snprintf(size, full, "%s", name);
    return SQLITE_OK;
  };
  sqlite3_vfs_register(&vfs_, 0);
}

}  // namespace rehome::replica
