// SQLite, with errors as values.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "sdk/cpp/plugin/context.h"

struct sqlite3;
struct sqlite3_stmt;

namespace rehome::registry {

using Parameter = std::variant<std::optional<int64_t>, std::string_view>;
using Parameters = std::initializer_list<Parameter>;

// One row of a query's result.
class Columns {
 public:
  explicit Columns(sqlite3_stmt* statement) : statement_(statement) {}
  std::string bytes(int column) const;
  std::optional<int64_t> number(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// For one thread at a time.
class Connection {
 public:
  // The file must exist, unless it is ":memory:".
  static Result<Connection> open(const Path& path);

  const Path& path() const { return path_; }
  // Whether the file that is open is no longer the one at its path.
  bool has_moved() const;
  // Until the next call of this, waits for other processes' locks while `context` has time, within a limit.
  void set_busy_context(const Context* context);

  Status run_script(const char* statements) const;
  Status run(const char* statement, Parameters parameters) const;
  // `use` may not run the same query.
  Status each(const char* query, Parameters parameters,
              const std::function<Status(const Columns&)>& use) const;
  // The first column of the last row.
  Result<std::optional<int64_t>> number(const char* query, Parameters parameters = {}) const;

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Connection(sqlite3* handle, Path path);
  Result<sqlite3_stmt*> prepared(const char* query) const;
  Failure last_error() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  Path path_;
  // Preparing one costs more than running it. They end before the handle.
  mutable std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace rehome::registry
