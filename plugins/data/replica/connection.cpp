#include "plugins/data/replica/connection.h"

#include <sqlite3.h>

#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>

#include "sdk/cpp/base/encoding.h"

namespace rehome::replica {
namespace {

constexpr Duration between_looks_at_the_time = 20ms;

std::string uri_of(const Path& file) {
  std::string uri = "file:";
  for (const char byte : file.native()) uri += '%' + to_hex({&byte, 1});
  return uri;
}

// SQLite's progress handler will not do: before 3.41 it is not called while a check walks the b-trees.
std::jthread interrupt_when_out_of_time(const Context& context, sqlite3* handle) {
  return std::jthread([&context, handle](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopping;
    std::unique_lock lock(mutex);
    while (!stopping.wait_for(lock, stop, between_looks_at_the_time, [&] { return stop.stop_requested(); })) {
      if (context.time_left() == 0ms) sqlite3_interrupt(handle);
    }
  });
}

int compare_bytes(void*, int left_size, const void* left, int right_size, const void* right) {
  return std::string_view(static_cast<const char*>(left), static_cast<size_t>(left_size))
      .compare({static_cast<const char*>(right), static_cast<size_t>(right_size)});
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

void Connection::stand_in_for_collations() const {
  sqlite3_collation_needed(handle_.get(), nullptr,
                           [](void*, sqlite3* handle, int encoding, const char* name) {
                             sqlite3_create_collation(handle, name, encoding, nullptr, compare_bytes);
                           });
}

void Connection::skip_unparsable_schema() const {
  // Defensive mode would override this. It guards against writes, which only a writable connection can make.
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

}  // namespace rehome::replica
