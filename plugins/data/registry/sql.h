// A thin wrapper around SQLite for the registry, which returns errors as values. A damaged file fails with
// Code::corrupt. Any other error waits with Code::unavailable.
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

// A value to bind. An empty optional is NULL.
using Parameter = std::variant<std::optional<int64_t>, std::string_view>;
using Parameters = std::initializer_list<Parameter>;

// One row of a query's result. It is valid only during the callback that receives it.
class Columns {
 public:
  explicit Columns(sqlite3_stmt* statement) : statement_(statement) {}
  // For NULL, bytes() returns an empty string and number() returns nothing.
  std::string bytes(int column) const;
  std::optional<int64_t> number(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// Not thread-safe.
class Connection {
 public:
  // The file must exist, unless it is ":memory:".
  static Result<Connection> open(const Path& path);

  const Path& path() const { return path_; }
  // Returns true if the open file has been renamed, replaced or deleted.
  bool has_moved() const;
  // Makes statements wait for other processes' locks while `context` has time left, for about 30 s at most.
  // Null turns the waiting off, and must be set before the context is destroyed.
  void set_busy_context(const Context* context);

  // Runs several statements, which have no parameters.
  Status run_script(const char* statements) const;
  Status run(const char* statement, Parameters parameters) const;
  // Calls `use` for each row. `use` must not run the same query, because prepared statements are cached.
  Status each(const char* query, Parameters parameters,
              const std::function<Status(const Columns&)>& use) const;
  // Returns the first column of the last row, or nothing if there is no row or it is NULL.
  Result<std::optional<int64_t>> number(const char* query, Parameters parameters = {}) const;

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Connection(sqlite3* handle, Path path);
  Result<sqlite3_stmt*> prepared(const char* query) const;
  Failure last_error() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  Path path_;
  // Cached, since preparing a statement costs more than running it. They must be destroyed before `handle_`.
  mutable std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace rehome::registry
