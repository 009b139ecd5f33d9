// A guarded SQLite connection to a file that rehome did not write, and does not trust.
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
  std::vector<std::string> rows;  // What a query gave before it failed.
};

template <class T>
using SqliteResult = tl::expected<T, SqliteError>;

class Connection {
 public:
  enum class Access {
    immutable,  // Takes no lock, looks at no sidecar and writes nothing.
    writable,
  };

  static SqliteResult<Connection> open(const Path& file, Access access, const char* vfs = nullptr);

  // The first column of each row. It is interrupted when `context` has no time left.
  SqliteResult<std::vector<std::string>> query(const Context& context, const std::string& sql) const;
  // From now on a collation that SQLite lacks compares bytes, so an order that rests on one means nothing.
  void stub_missing_collations() const;
  // From now on SQLite skips each table, index, view or trigger whose definition it cannot parse.
  void skip_unparsable_schema() const;
  // The errno of a read that has failed, or 0. SQLite reports some of those as damage.
  int disk_error() const;

 private:
  explicit Connection(sqlite3* handle);
  tl::unexpected<SqliteError> last_error() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

// It must outlive the connections that use it, and the image must outlive it.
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

// Nothing when SQLite cannot read them. It sees the image alone, so it touches no file and takes no lock.
std::optional<Digest> schema_digest(const Image& image);

}  // namespace rehome::replica
