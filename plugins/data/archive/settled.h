// Decides when a file's timestamps can be trusted. A file is settled if any later write is sure to change its
// ctime. Scans and surveys skip a settled file whose stamp is unchanged, and read every other file again.
// docs/formats-files.md lists the conditions.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <set>

namespace rehome::archiving {

// Returns true if the open directory is on a file system that is known to update a file's ctime when a clean
// page is written through a mapping. tmpfs does not, and a network file system may show cached times.
bool has_reliable_timestamps(int directory);

// Writes the file's dirty pages to disk, so that a mapping which /proc hides cannot write again without a new
// ctime. Returns false if that cannot be ensured, as on an overlay whose upper layer is on tmpfs.
bool write_back(int file);

// Sleeps until the files that were changed before `changed` can count as settled. That is about 50 ms, which
// is enough only where timestamps have fractions of a second.
void wait_for_a_tick_after(std::chrono::steady_clock::time_point changed);

// Records from /proc which files are open or mapped for writing. Construct it before a walk. A process that
// opens a file after that and writes to it gives it a later ctime.
class SettledFiles {
 public:
  SettledFiles();

  // Returns true if, at construction, no process had the file open or mapped for writing, and its last change
  // was more than a clock tick old.
  bool is_settled(const struct stat& status) const;

 private:
  std::chrono::system_clock::time_point began_;
  // Inode numbers without their devices, which some file systems number differently in /proc. A false match
  // only costs a read.
  std::set<ino_t> written_;
};

}  // namespace rehome::archiving
