// The replica's wrappers of the SQLite library: a hardened connection for integrity checks and journal
// rollback, and a way to let SQLite read an image. The files come from the app, and are not trusted.
#pragma once

#include <sqlite3.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "plugins/data/replica/image.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

struct SqliteError {
  int code = 0;  // A primary result code.
  std::string message;
  std::vector<std::string> rows;  // The rows that a query returned before it failed.
};

template <class T>
using SqliteResult = tl::expected<T, SqliteError>;

// A connection in defensive mode, with triggers, views and extension loading disabled. Not thread-safe.
class Connection {
 public:
  enum class Access {
    immutable,  // Takes no lock, ignores the WAL and the journal, and writes nothing.
    writable,
  };

  // The file must exist. `vfs` is the name of a registered VFS, or null for the default.
  static SqliteResult<Connection> open(const Path& file, Access access, const char* vfs = nullptr);

  // Runs the statements and returns the first column of each row. The query is interrupted when `context` has
  // no time left.
  SqliteResult<std::vector<std::string>> query(const Context& context, const std::string& sql) const;
  // From now on, a collation that SQLite lacks compares bytes. Any order that depends on one is then
  // meaningless.
  void stub_missing_collations() const;
  // From now on, SQLite skips each table, index, view or trigger whose definition it cannot parse. This has
  // no effect on a writable connection.
  void skip_unparsable_schema() const;
  // Returns the errno of a failed read, or 0. SQLite reports some failed reads as corruption.
  int disk_error() const;

 private:
  explicit Connection(sqlite3* handle);
  tl::unexpected<SqliteError> last_error() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

// A read-only SQLite VFS in which the image is the only file, under any name. The VFS must outlive the
// connections that use it, and the image must outlive the VFS.
class ImageVfs {
 public:
  explicit ImageVfs(const Image& image);
  ImageVfs(const ImageVfs&) = delete;
  ImageVfs& operator=(const ImageVfs&) = delete;
  ~ImageVfs() { sqlite3_vfs_unregister(&vfs_); }

  const char* name() const { return name_.c_str(); }

 private:
  std::string name_;
  sqlite3_vfs vfs_;
};

// Returns a digest of what migrations change: tables, indexes, views, triggers and user_version. Returns
// nothing if SQLite cannot read them. SQLite sees only the image, so it opens no file and takes no lock.
std::optional<Digest> schema_digest(const Image& image);

}  // namespace rehome::replica
