// Decides which of an instance's files are databases, by the rule in docs/formats-files.md. A survey, which
// lists a tree's databases, uses it. So does a scan (scan.h), which reads the tree's other files, to notice a
// database that the list lacks.
#pragma once

#include <map>
#include <set>

#include "plugins/data/archive/entry.h"
#include "plugins/data/archive/walk.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/types/app.h"
#include "sdk/internal/box/patterns.h"

namespace rehome::archiving {

// The databases without SQLite's header that this process has recognized, by instance directory. Such a
// database may show its sidecars and locks only during a transaction, and must still count as a database in
// between. Thread-safe.
class HeaderlessDatabases {
 public:
  std::set<std::string> in(const Path& top);
  void add(const Path& top, const std::string& path);
  void remove(const Path& top, const std::string& path);

 private:
  Mutex mutex_;
  std::map<Path, std::set<std::string>> paths_ GUARDED_BY(mutex_);
};

// Serves one survey or one scan. It adds each database without a header that it finds to `seen`, also in
// const methods. `seen` must outlive it.
class DatabaseRecognizer {
 public:
  // `known` are the paths that an earlier round had as databases.
  DatabaseRecognizer(HeaderlessDatabases& seen, Path top, const Selection& selection,
                     const std::vector<Path>& known);

  // Returns true if the app's `databases` patterns cover the path.
  bool is_wanted(std::string_view path) const { return wanted_.covers(path); }
  // Returns true if an encrypted-looking file at this path is a database even without a sidecar or a lock.
  bool is_expected(const std::string& path) const;
  // Judges the open file. It does not check is_wanted().
  Result<bool> is_database(const WalkEntry& found, const File& file) const;
  // Returns true if a file that is being sent as plain bytes is a sidecar of a wanted database without a
  // header.
  Result<bool> is_sidecar_of_headerless(const WalkEntry& found, const File& file) const;
  // Removes from `seen` the known paths that are not in `databases`, the result of a complete survey.
  void forget_all_but(const std::set<std::string>& databases) const;

 private:
  HeaderlessDatabases& seen_;
  Path top_;
  Patterns wanted_;
  Patterns named_;
  std::set<std::string> known_;
};

// Checks during a scan that the tree has exactly the databases of the scope, which saves a survey in the
// pause. The scan must show it every database and hard link, and every file that no earlier check found to be
// plain.
class DatabaseListCheck {
 public:
  DatabaseListCheck(const WalkScope& scope, const DatabaseRecognizer& recognizer)
      : scope_(scope), recognizer_(recognizer) {}

  // Call it for a regular file. Returns false if a survey might take the file for a database, or for the
  // sidecar of an encrypted one.
  Result<bool> finds_plain(const WalkEntry& found, const File& file);
  // Call it for every other kind of entry. It counts the listed databases that still are databases.
  Status count(const WalkEntry& found, const Entry& entry);
  // After the scan, returns true if a survey would have found the same databases.
  bool confirms() const { return !has_doubt_ && databases_ == scope_.databases.size(); }

 private:
  const WalkScope& scope_;
  const DatabaseRecognizer& recognizer_;
  size_t databases_ = 0;
  bool has_doubt_ = false;
};

}  // namespace rehome::archiving
