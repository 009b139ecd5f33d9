#include "plugins/archive/census.h"

namespace rehome::archiving {

Result<bool> has_sqlite_header(const File& file) {
  std::string header(sqlite_header.size(), '?');
  TRY(file.read_at(0, header));
  return header == sqlite_header;
}

Result<bool> Census::finds_plain(const Found& found, const File& file) {
  if (!TRY(has_sqlite_header(file))) return true;
  // Another of its names may be wanted.
  if (!wanted_.covers(found.path) && found.status.st_nlink == 1) return true;
  has_doubt_ = true;
  return false;
}

Status Census::count(const Found& found, const Entry& entry) {
  // Which of a database's names stands for it depends on their sidecars.
  if (entry.kind == Kind::link && scope_.databases.contains(entry.target)) has_doubt_ = true;
  if (entry.kind != Kind::database) return {};
  const std::optional<OpenFile> opened = TRY(open_found(scope_.top, found));
  if (opened && TRY(has_sqlite_header(opened->file))) ++databases_;
  return {};
}

}  // namespace rehome::archiving
