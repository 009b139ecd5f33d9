// Decides which of an instance's files are databases.
#pragma once

#include <map>
#include <set>

#include "plugins/data/archive/entry.h"
#include "plugins/data/archive/walk.h"
#include "plugins/lib/sqlite/sqlite_database.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/types/app.h"
#include "sdk/internal/box/patterns.h"

namespace rehome::archiving {

// The databases without a header that this process has recognized, by instance directory. Such a database
// may show its sidecars and locks only during a transaction, and must stay a database in between.
// Thread-safe.
class HeaderlessDatabases {
 public:
  std::set<std::string> in(const Path& top);
  void add(const Path& top, const std::string& path);
  void remove(const Path& top, const std::string& path);

 private:
  Mutex mutex_;
  std::map<Path, std::set<std::string>> paths_ GUARDED_BY(mutex_);
};

// Serves one survey or one scan. Adds each database without a header that it finds to `seen`.
class DatabaseRecognizer {
 public:
  DatabaseRecognizer(HeaderlessDatabases& seen, Path top, const Selection& selection,
                     const std::vector<Path>& known);

  bool is_wanted(std::string_view path) const { return wanted_.covers(path); }
  // Whether an opaque file at this path is a database even while it has no sidecar and no lock.
  bool is_expected(const std::string& path) const;
  // The caller checks `is_wanted`.
  Result<bool> is_database(const WalkEntry& found, const File& file) const;
  // Whether a file that is being sent as plain bytes is a sidecar of a wanted database without a header.
  Result<bool> is_sidecar_of_headerless(const WalkEntry& found, const File& file) const;
  // Call it with the result of a complete survey.
  void forget_all_but(const std::set<std::string>& databases) const;

 private:
  HeaderlessDatabases& seen_;
  Path top_;
  Patterns wanted_;
  Patterns named_;
  std::set<std::string> known_;
};

// It must be shown every database and link, and every file that no earlier census has found to be plain.
class DatabaseListCheck {
 public:
  DatabaseListCheck(const WalkScope& scope, const DatabaseRecognizer& recognizer)
      : scope_(scope), recognizer_(recognizer) {}

  // False for a file that a survey might take for a database, or for the sidecar of an encrypted one.
  Result<bool> finds_plain(const WalkEntry& found, const File& file);
  // Of anything but a file.
  Status count(const WalkEntry& found, const Entry& entry);
  bool confirms() const { return !has_doubt_ && databases_ == scope_.databases.size(); }

 private:
  const WalkScope& scope_;
  const DatabaseRecognizer& recognizer_;
  size_t databases_ = 0;
  bool has_doubt_ = false;
};

}  // namespace rehome::archiving
