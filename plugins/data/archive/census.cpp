#include "plugins/data/archive/census.h"

namespace rehome::archiving {

Result<bool> Census::finds_plain(const Found& found, const File& file) {
  // Another of its names may be wanted.
  const bool may_be_wanted = found.status.st_nlink > 1 || recognizer_.is_wanted(found.path);
  if (!(may_be_wanted && TRY(recognizer_.is_database(found, file))) &&
      !TRY(recognizer_.is_sidecar_of_headerless(found, file)))
    return true;
  has_doubt_ = true;
  return false;
}

Status Census::count(const Found& found, const Entry& entry) {
  // Which of a database's names stands for it depends on their sidecars.
  if (entry.kind == Kind::link && scope_.databases.contains(entry.target)) has_doubt_ = true;
  if (entry.kind != Kind::database) return {};
  const std::optional<OpenFile> opened = TRY(open_found(scope_.top, found));
  if (opened && TRY(recognizer_.is_database(found, opened->file))) ++databases_;
  return {};
}

}  // namespace rehome::archiving
