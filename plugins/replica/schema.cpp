#include "plugins/replica/schema.h"

#include <sqlite3.h>

#include <algorithm>

namespace rehome::replica {
namespace {

// Without root pages and the order of rows, which VACUUM changes, and without SQLite's own tables.
constexpr const char* definitions =
    "PRAGMA user_version; "
    "SELECT type, name, sql FROM sqlite_master WHERE substr(name, 1, 7) <> 'sqlite_'";

struct ImageFile {
  sqlite3_file base;
  const Image* image;
};

const Image& image_of(sqlite3_file* file) { return *reinterpret_cast<ImageFile*>(file)->image; }

int read_image(sqlite3_file* file, void* buffer, int size, sqlite3_int64 offset) {
  const Image& image = image_of(file);
  if (!image.read(offset, {static_cast<char*>(buffer), static_cast<size_t>(size)})) return SQLITE_IOERR_READ;
  return offset + size > image.size() ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

int size_of_image(sqlite3_file* file, sqlite3_int64* size) {
  *size = image_of(file).size();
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
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return 0; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_IMMUTABLE; }};

// A file system for SQLite in which the image is the only file.
class ImageVfs {
 public:
  explicit ImageVfs(const Image& image) : name_("rehome-" + random_hex(8)), vfs_(*sqlite3_vfs_find(nullptr)) {
    vfs_.szOsFile = sizeof(ImageFile);
    vfs_.zName = name_.c_str();
    vfs_.pAppData = const_cast<Image*>(&image);
    vfs_.xOpen = open;
    vfs_.xDelete = [](sqlite3_vfs*, const char*, int) { return SQLITE_READONLY; };
    vfs_.xAccess = [](sqlite3_vfs*, const char*, int, int* found) { return *found = 0; };
    vfs_.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* full) {
      sqlite3_snprintf(size, full, "%s", name);
      return SQLITE_OK;
    };
    sqlite3_vfs_register(&vfs_, 0);
  }
  ImageVfs(const ImageVfs&) = delete;
  ImageVfs& operator=(const ImageVfs&) = delete;
  ~ImageVfs() { sqlite3_vfs_unregister(&vfs_); }

  const char* name() const { return name_.c_str(); }

 private:
  static int open(sqlite3_vfs* vfs, const char*, sqlite3_file* file, int flags, int* granted) {
    file->pMethods = nullptr;
    if ((flags & SQLITE_OPEN_MAIN_DB) == 0) return SQLITE_CANTOPEN;
    *reinterpret_cast<ImageFile*>(file) = {{&image_methods}, static_cast<const Image*>(vfs->pAppData)};
    if (granted) *granted = flags;
    return SQLITE_OK;
  }

  std::string name_;
  sqlite3_vfs vfs_;
};

int hash_row(void* rows, int count, char** columns, char** /*names*/) {
  std::string row;
  for (const char* column : std::span(columns, static_cast<size_t>(count))) {
    row.append(column ? column : "").push_back('\0');
  }
  static_cast<std::vector<Digest>*>(rows)->push_back(sha256(row));
  return SQLITE_OK;
}

}  // namespace

std::optional<Digest> schema_digest(const Image& image) {
  const ImageVfs vfs(image);
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open_v2("image", &handle, SQLITE_OPEN_READONLY, vfs.name());
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closer(handle, sqlite3_close);
  if (opened != SQLITE_OK) return std::nullopt;
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  std::vector<Digest> rows;
  if (sqlite3_exec(handle, definitions, hash_row, &rows, nullptr) != SQLITE_OK) return std::nullopt;
  std::sort(rows.begin(), rows.end());
  Sha256 hasher;
  hasher.update("rehome schema 1\n");
  for (const Digest& row : rows) hasher.update(row.bytes());
  return hasher.finish();
}

}  // namespace rehome::replica
