// Reading a tree against the ledger of an earlier reading. Sending, digesting and copying are all this.
#pragma once

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/limits.h"
#include "plugins/data/archive/recognizer.h"
#include "plugins/data/archive/stat_cache.h"

namespace rehome::archiving {

struct ScanPlan {
  HostName host;  // For progress.
  WalkScope scope;
  FileListReader base;
  // Reads even the files that `base` shows to be unchanged.
  bool read_all = false;
  // Nothing has the files mapped, so none needs to be written back before its stamp can be trusted.
  bool stopped = false;
  // Reads each file that is not settled twice, to get it as of one moment or to know that it is torn.
  bool reads_twice = false;
  // As in SendRequest. It needs a census. An older database that the scope lacks is read as a torn file.
  std::optional<Time> surveyed_at;
  // Each may be null. Without limits nothing is refused, and what would be changes the digest.
  TreeLimits* limits = nullptr;
  FileListWriter* file_list = nullptr;  // Is closed at the end.
  ChangeSink* changes = nullptr;
  DatabaseListCheck* database_check = nullptr;
  StatCache* stat_cache = nullptr;  // Of `ledger`, to be filled.
  // With it, `base` is its rest of the ledger, and `ledger` a patch over that. Nothing should be changing the
  // tree, and the scan waits if it notices that something does.
  UnchangedSubtrees* unchanged = nullptr;
};

// The digest, the ledger and the changes describe one and the same tree, however the real one changes.
struct ScanResult {
  Digest digest;
  int64_t bytes = 0;                // Of files, without holes.
  std::vector<Note> notes;          // What stays behind.
  std::vector<Path> torn;           // As Round::torn_files.
  std::set<std::string> databases;  // Those of the scope that were there. Only with `surveyed_at`.
};

Result<ScanResult> scan(Context& context, ScanPlan plan);

}  // namespace rehome::archiving
