// Which files could change without showing it in their timestamps.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <set>

namespace rehome::archiving {

// Made before a walk. Whoever opens a file after that and writes to it gives it a later ctime.
class Stillness {
 public:
  Stillness();

  // Nobody had the file open or mapped for writing, and its last change is more than a clock tick ago.
  bool is_settled(const struct stat& status) const;

 private:
  std::chrono::system_clock::time_point began_;
  // Without their devices, which some file systems number differently in /proc. A false match costs a read.
  std::set<ino_t> written_;
};

}  // namespace rehome::archiving
