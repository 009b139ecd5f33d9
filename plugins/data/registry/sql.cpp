#include "plugins/data/registry/sql.h"

#include <sqlite3.h>

#include <cerrno>
#include <thread>

namespace rehome::registry {
namespace {

constexpr Duration busy_pause = 1ms;
constexpr Duration busy_timeout = 30s;

// SQLite's own handler backs off to 100 ms, which a move's pause cannot spare, and cannot be cancelled.
int retry_when_busy(void* context, int tries) {
  if (tries >= busy_timeout / busy_pause || static_cast<const Context*>(context)->time_left() == 0ms)
    return 0;
  std::this_thread::sleep_for(busy_pause);
  return 1;
}

int bind(sqlite3_stmt* statement, int index, const Parameter& parameter) {
  if (const auto* bytes = std::get_if<std::string_view>(&parameter)) {
    const char* data = bytes->empty() ? "" : bytes->data();
    return sqlite3_bind_text64(statement, index, data, bytes->size(), SQLITE_STATIC, SQLITE_UTF8);
  }
  const auto& number = std::get<std::optional<int64_t>>(parameter);
  return number ? sqlite3_bind_int64(statement, index, *number) : sqlite3_bind_null(statement, index);
}

// Afterwards the statement holds no lock, and no pointer to the caller's parameters.
int reset_statement(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  return sqlite3_clear_bindings(statement);
}

}  // namespace

std::string Columns::bytes(int column) const {
  const void* data = sqlite3_column_blob(statement_, column);
  if (data == nullptr) return "";
  return {static_cast<const char*>(data), static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

std::optional<int64_t> Columns::number(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_int64(statement_, column);
}

Connection::Connection(sqlite3* handle, Path path) : handle_(handle, sqlite3_close), path_(std::move(path)) {}

Result<Connection> Connection::open(const Path& path) {
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READWRITE, nullptr);
  Connection connection(handle, path);
  if (opened != SQLITE_OK) return connection.last_error();
  return connection;
}

bool Connection::has_moved() const {
  int moved = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Connection::set_busy_context(const Context* context) {
  sqlite3_busy_handler(handle_.get(), context ? retry_when_busy : nullptr, const_cast<Context*>(context));
}

Status Connection::run_script(const char* statements) const {
  if (sqlite3_exec(handle_.get(), statements, nullptr, nullptr, nullptr) != SQLITE_OK) return last_error();
  return {};
}

Status Connection::run(const char* statement, Parameters parameters) const {
  return each(statement, parameters, [](const Columns&) { return Status(); });
}

Result<sqlite3_stmt*> Connection::prepared(const char* query) const {
  if (const auto known = statements_.find(std::string_view(query)); known != statements_.end())
    return known->second.get();
  sqlite3_stmt* made = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), query, -1, &made, nullptr) != SQLITE_OK) return last_error();
  statements_.emplace(query, Statement(made, sqlite3_finalize));
  return made;
}

Status Connection::each(const char* query, Parameters parameters,
                        const std::function<Status(const Columns&)>& use) const {
  const Statement statement(TRY(prepared(query)), reset_statement);
  int index = 0;
  for (const Parameter& parameter : parameters) {
    if (bind(statement.get(), ++index, parameter) != SQLITE_OK) return last_error();
  }
  for (int step = sqlite3_step(statement.get()); step != SQLITE_DONE; step = sqlite3_step(statement.get())) {
    if (step != SQLITE_ROW) return last_error();
    TRY(use(Columns(statement.get())));
  }
  return {};
}

Result<std::optional<int64_t>> Connection::number(const char* query, Parameters parameters) const {
  std::optional<int64_t> found;
  TRY(each(query, parameters, [&](const Columns& columns) {
    found = columns.number(0);
    return Status();
  }));
  return found;
}

Failure Connection::last_error() const {
  const std::string cause = sqlite3_errmsg(handle_.get());
  const int code = sqlite3_errcode(handle_.get());
  // SQLite reports some reads that fail as damage.
  int disk_error = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_LAST_ERRNO, &disk_error);
  switch (disk_error == EIO ? SQLITE_IOERR : code) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return caused_by(failure(Code::corrupt, "the registry {} is damaged; restore it from a backup", path_),
                       cause);
    case SQLITE_BUSY:
      return caused_by(waiting(Code::unavailable, "another process keeps the registry {} locked", path_),
                       cause);
    default:
      return caused_by(waiting(Code::unavailable, "cannot use the registry {}", path_), cause);
  }
}

}  // namespace rehome::registry
