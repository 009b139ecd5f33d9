#include "plugins/data/replica/schema.h"

#include <sqlite3.h>

#include <algorithm>

#include "plugins/data/replica/image_vfs.h"

namespace rehome::replica {
namespace {

// Without root pages and the order of rows, which VACUUM changes, and without SQLite's own tables.
constexpr const char* definitions =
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

std::optional<Digest> schema_digest(const Image& image) {
  const ImageVfs vfs(image);
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open_v2("image", &handle, SQLITE_OPEN_READONLY, vfs.name());
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closer(handle, sqlite3_close);
  if (opened != SQLITE_OK) return std::nullopt;
  // This lets SQLite skip definitions that need a newer version. The image cannot be written to.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  std::vector<Digest> rows;
  if (sqlite3_exec(handle, definitions, hash_row, &rows, nullptr) != SQLITE_OK) return std::nullopt;
  std::sort(rows.begin(), rows.end());
  Sha256 hasher;
  hasher.update("rehome schema 1\n");
  for (const Digest& row : rows) hasher.update(row.bytes());
  return hasher.finish();
}

}  // namespace rehome::replica
