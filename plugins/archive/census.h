// Whether a scan meets just the databases that it was told of, which saves a survey.
#pragma once

#include "plugins/archive/entry.h"
#include "plugins/archive/walk.h"
#include "plugins/common/sqlite_files.h"
#include "sdk/model/app.h"
#include "sdk/model/patterns.h"

namespace rehome::archiving {

// It must be shown every database and link, and every file that no earlier census has found to be plain.
class Census {
 public:
  Census(const Scope& scope, const Selection& selection) : scope_(scope), wanted_(selection.databases) {}

  // False for a file that a survey might take for a database.
  Result<bool> finds_plain(const Found& found, const File& file);
  // Of anything but a file.
  Status count(const Found& found, const Entry& entry);
  bool confirms() const { return !has_doubt_ && databases_ == scope_.databases.size(); }

 private:
  const Scope& scope_;
  Patterns wanted_;
  size_t databases_ = 0;
  bool has_doubt_ = false;
};

Result<bool> has_sqlite_header(const File& file);

}  // namespace rehome::archiving
