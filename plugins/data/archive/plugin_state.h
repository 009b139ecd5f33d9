// What the latest surveys learnt, so that the next need not open the same files again. It lives in memory.
#pragma once

#include <list>
#include <map>

#include "plugins/data/archive/entry_reader.h"
#include "plugins/data/archive/recognizer.h"
#include "plugins/data/archive/stat_cache.h"
#include "plugins/lib/sqlite/sqlite_database.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::archiving {

// Of a settled file that could be read, and whose xattrs were within their limit.
struct SurveyedFile {
  FileTime ctime;
  FileTime mtime;
  int64_t size = 0;
  int64_t stored = 0;  // Its bytes outside holes.
  DatabaseHead head;
  bool has_xattrs = false;

  bool matches(const struct stat& status) const {
    return ctime == file_time_of(status.st_ctim) && mtime == file_time_of(status.st_mtim) &&
           size == status.st_size;
  }
};

struct SurveyCache {
  static constexpr size_t max_files = 250'000;  // Also of all together: about 28 MB.
  std::set<std::string> databases;
  std::map<Inode, SurveyedFile> files;
};

// Of the few directories that were surveyed last. Many threads may use it at once.
class SurveyCaches {
 public:
  // It is forgotten until it is kept again.
  std::optional<SurveyCache> take(const Path& directory);
  void keep(const Path& directory, SurveyCache cache);

 private:
  Mutex mutex_;
  std::list<std::pair<Path, SurveyCache>> latest_first_ GUARDED_BY(mutex_);
};

struct PluginState {
  SurveyCaches survey_caches;
  StatCaches stat_caches;
  HeaderlessDatabases headerless;
};

}  // namespace rehome::archiving
