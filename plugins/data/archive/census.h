// Whether a scan meets just the databases that it was told of, which saves a survey.
#pragma once

#include "plugins/data/archive/entry.h"
#include "plugins/data/archive/recognizer.h"

namespace rehome::archiving {

// It must be shown every database and link, and every file that no earlier census has found to be plain.
class Census {
 public:
  Census(const Scope& scope, const Recognizer& recognizer) : scope_(scope), recognizer_(recognizer) {}

  // False for a file that a survey might take for a database, or for the sidecar of an encrypted one.
  Result<bool> finds_plain(const Found& found, const File& file);
  // Of anything but a file.
  Status count(const Found& found, const Entry& entry);
  bool confirms() const { return !has_doubt_ && databases_ == scope_.databases.size(); }

 private:
  const Scope& scope_;
  const Recognizer& recognizer_;
  size_t databases_ = 0;
  bool has_doubt_ = false;
};

}  // namespace rehome::archiving
