// A scan walks a tree, compares it with the file list of an earlier scan, and computes its digest. Sending,
// digesting and copying are all scans, with different options.
#pragma once

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/limits.h"
#include "plugins/data/archive/recognizer.h"
#include "plugins/data/archive/stat_cache.h"

namespace rehome::archiving {

// The inputs and options of one scan. What the pointers name must outlive the scan.
struct ScanPlan {
  HostName host;  // For progress reports.
  WalkScope scope;
  FileListReader base;  // The list to compare with. By default it is empty, so everything is new.
  // Read even the files that `base` shows to be unchanged.
  bool read_all = false;
  // No process has the files mapped, so none needs to be written back before its stamp can be trusted.
  bool stopped = false;
  // Read each file that is not settled twice, to get it as of one moment or to know that it is torn.
  bool reads_twice = false;
  // SendRequest::surveyed_at. It requires `database_check`. A database that the scope lacks is left out if it
  // is newer than this, and is otherwise read as a torn file.
  std::optional<Time> surveyed_at;
  std::optional<int64_t> budget;  // SendRequest::file_budget. It cannot be combined with `stat_cache`.
  // Each pointer may be null. Without `limits` nothing is refused, and an entry that would have been changes
  // the digest instead.
  TreeLimits* limits = nullptr;
  FileListWriter* file_list = nullptr;  // Receives the new list. The scan closes it, but does not publish it.
  ChangeSink* changes = nullptr;        // Receives the differences from `base`.
  DatabaseListCheck* database_check = nullptr;
  StatCache* stat_cache = nullptr;  // Is filled for the new list, and so requires `file_list`.
  // The subtrees to skip. `base` must then be its changed_entries(), and `file_list` null or a patch over its
  // list. Nothing should be changing the tree, and the scan waits with Code::conflict if it notices a change.
  UnchangedSubtrees* unchanged = nullptr;
  // Count no file as settled, so that the next scan reads them all. That saves reading /proc.
  bool settles_nothing = false;
};

// The digest, the new list and the changes all describe the same tree, even if the real one changes
// meanwhile.
struct ScanResult {
  Digest digest;
  int64_t bytes = 0;                // The content of all files, without holes.
  std::vector<Note> notes;          // What stays behind.
  std::vector<Path> torn;           // See Round::torn_files.
  int64_t unsent = 0;               // The files that `budget` has left out.
  std::set<std::string> databases;  // The scope's databases that exist. Only set with `surveyed_at`.
};

// Runs on the calling thread, reports progress, and waits with Code::cancelled when the context has no time
// left.
Result<ScanResult> scan(Context& context, ScanPlan plan);

}  // namespace rehome::archiving
