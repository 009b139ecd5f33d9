#include "plugins/data/replica/connection.h"

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>

#include "sdk/cpp/base/encoding.h"

namespace rehome::replica {
namespace {

constexpr Duration deadline_check_interval = 20ms;

std::string uri_of(const Path& file) {
  std::string uri = "file:";
  for (const char byte : file.native()) uri += '%' + to_hex({&byte, 1});
  return uri;
}

// Uses a thread and not SQLite's progress handler, which before 3.41 is not called while an integrity check
// walks the b-trees.
std::jthread interrupt_when_out_of_time(const Context& context, sqlite3* handle) {
  return std::jthread([&context, handle](const std::stop_token& stop) {
    std::mutex mutex;  // It guards nothing. The wait needs a lock.
    std::condition_variable_any stopping;
    std::unique_lock lock(mutex);
    while (!stopping.wait_for(lock, stop, deadline_check_interval, [&] { return stop.stop_requested(); })) {
      if (context.time_left() == 0ms) sqlite3_interrupt(handle);
    }
  });
}

int compare_bytes(void*, int left_size, const void* left, int right_size, const void* right) {
  return std::string_view(static_cast<const char*>(left), static_cast<size_t>(left_size))
      .compare({static_cast<const char*>(right), static_cast<size_t>(right_size)});
}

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

// The digest leaves out root pages and the order of rows, which VACUUM changes, and SQLite's own tables.
constexpr const char* schema_query =
    "PRAGMA user_version; "
    "SELECT type, name, sql FROM sqlite_master WHERE substr(name, 1, 7) <> 'sqlite_'";

int hash_row(void* rows, int count, char** columns, char** /*names*/) {
  std::string row;
  for (const char* column : std::span(columns, static_cast<size_t>(count))) {
    row.append(column ? column : "").push_back('\0');
  }
  static_cast<std::vector<Digest>*>(rows)->push_back(sha256(row));
  return SQLITE_OK;
}

}  // namespace

Connection::Connection(sqlite3* handle) : handle_(handle, sqlite3_close) {}

SqliteResult<Connection> Connection::open(const Path& file, Access access, const char* vfs) {
  const bool immutable = access == Access::immutable;
  const std::string uri = uri_of(file) + (immutable ? "?immutable=1" : "");
  const int mode = immutable ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open_v2(uri.c_str(), &handle, mode | SQLITE_OPEN_URI, vfs);
  Connection connection(handle);
  if (opened == SQLITE_CANTOPEN && sqlite3_system_errno(handle) == EIO)
    return tl::unexpected(SqliteError{SQLITE_IOERR, std::strerror(EIO)});
  if (opened != SQLITE_OK) return connection.last_error();
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
  return connection;
}

SqliteResult<std::vector<std::string>> Connection::query(const Context& context,
                                                         const std::string& sql) const {
  const std::jthread watcher = interrupt_when_out_of_time(context, handle_.get());
  std::vector<std::string> rows;
  const auto keep_row = [](void* kept, int, char** columns, char**) {
    static_cast<std::vector<std::string>*>(kept)->emplace_back(columns[0] ? columns[0] : "");
    return 0;
  };
  if (sqlite3_exec(handle_.get(), sql.c_str(), keep_row, &rows, nullptr) == SQLITE_OK) return rows;
  SqliteError error = last_error().value();
  error.rows = std::move(rows);
  return tl::unexpected(std::move(error));
}

void Connection::stub_missing_collations() const {
  sqlite3_collation_needed(handle_.get(), nullptr,
                           [](void*, sqlite3* handle, int encoding, const char* name) {
                             sqlite3_create_collation(handle, name, encoding, nullptr, compare_bytes);
                           });
}

void Connection::skip_unparsable_schema() const {
  // Defensive mode would override the writable-schema setting. It only guards against writes, so it is safe
  // to turn off on a read-only connection.
  if (sqlite3_db_readonly(handle_.get(), "main") != 1) return;
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_DEFENSIVE, 0, nullptr);
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
}

int Connection::disk_error() const {
  int number = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_LAST_ERRNO, &number);
  return number;
}

tl::unexpected<SqliteError> Connection::last_error() const {
  return tl::unexpected(SqliteError{sqlite3_errcode(handle_.get()), sqlite3_errmsg(handle_.get())});
}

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

std::optional<Digest> schema_digest(const Image& image) {
  const ImageVfs vfs(image);
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open_v2("image", &handle, SQLITE_OPEN_READONLY, vfs.name());
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closer(handle, sqlite3_close);
  if (opened != SQLITE_OK) return std::nullopt;
  // This lets SQLite skip definitions that need a newer version. The image cannot be written to.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  std::vector<Digest> rows;
  if (sqlite3_exec(handle, schema_query, hash_row, &rows, nullptr) != SQLITE_OK) return std::nullopt;
  std::sort(rows.begin(), rows.end());
  Sha256 hasher;
  hasher.update("rehome schema 1\n");
  for (const Digest& row : rows) hasher.update(row.bytes());
  return hasher.finish();
}

}  // namespace rehome::replica
