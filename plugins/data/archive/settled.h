// Which files could change without showing it in their timestamps.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <set>

namespace rehome::archiving {

// Whether the directory is on a file system that is known to give a file a new ctime when a clean page of it
// is written through a mapping. tmpfs does not, and a network's client may show times from its cache.
bool has_reliable_timestamps(int directory);

// Cleans the file's pages, so that a mapping which /proc hides cannot write again without a new ctime.
// False if that cannot be ensured, as on an overlay whose upper layer is on tmpfs.
bool write_back(int file);

// Until all that was changed before `changed` can count as settled, where timestamps have a fraction.
void wait_for_a_tick_after(std::chrono::steady_clock::time_point changed);

// Made before a walk. Whoever opens a file after that and writes to it gives it a later ctime.
class SettledFiles {
 public:
  SettledFiles();

  // Nobody had the file open or mapped for writing, and its last change is more than a clock tick ago.
  bool is_settled(const struct stat& status) const;

 private:
  std::chrono::system_clock::time_point began_;
  // Without their devices, which some file systems number differently in /proc. A false match costs a read.
  std::set<ino_t> written_;
};

}  // namespace rehome::archiving
