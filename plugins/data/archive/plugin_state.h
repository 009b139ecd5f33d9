// What the plugin keeps in memory between calls, to avoid repeating work. A restart loses it, which costs
// only time.
#pragma once

#include <atomic>
#include <list>
#include <map>

#include "plugins/data/archive/entry_reader.h"
#include "plugins/data/archive/recognizer.h"
#include "plugins/data/archive/stat_cache.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::archiving {

// What a survey learnt by opening a file. It is cached only if the file was settled and readable, and its
// xattrs were within their limit.
struct SurveyedFile {
  FileTime ctime;
  FileTime mtime;
  int64_t size = 0;
  int64_t stored = 0;  // The number of its bytes that are outside holes.
  DatabaseHead head;
  bool has_xattrs = false;

  bool matches(const struct stat& status) const {
    return ctime == file_time_of(status.st_ctim) && mtime == file_time_of(status.st_mtim) &&
           size == status.st_size;
  }
};

// The result of one directory's last survey, so that the next need not open unchanged files.
struct SurveyCache {
  static constexpr size_t max_files = 250'000;  // Also the limit for all caches together: about 28 MB.
  std::set<std::string> databases;
  std::map<Inode, SurveyedFile> files;
};

// The caches of the 16 directories that were surveyed last. Thread-safe.
class SurveyCaches {
 public:
  // Removes the directory's cache and returns it.
  std::optional<SurveyCache> take(const Path& directory);
  // Stores a cache, and evicts the oldest ones if a limit is exceeded.
  void keep(const Path& directory, SurveyCache cache);
  // Returns whether more directories have been surveyed than there are caches.
  bool is_crowded() const { return is_crowded_; }

 private:
  Mutex mutex_;
  std::list<std::pair<Path, SurveyCache>> latest_first_ GUARDED_BY(mutex_);
  std::atomic<bool> is_crowded_ = false;
};

// All hook calls share one. Each member is thread-safe.
struct PluginState {
  SurveyCaches survey_caches;
  StatCaches stat_caches;
  HeaderlessDatabases headerless;
};

}  // namespace rehome::archiving
