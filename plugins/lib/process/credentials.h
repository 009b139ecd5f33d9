// Reads as whom a running process accesses files.
#pragma once

#include "plugins/lib/process/processes.h"

namespace rehome {

struct Credentials {
  int64_t uid = 0;
  int64_t gid = 0;
  std::vector<int64_t> groups;  // The supplementary ones.
  uint64_t capabilities = 0;    // The effective ones, as bits.
  int64_t umask = 0;
};

// Returns nothing if the process has gone.
Result<std::optional<Credentials>> credentials_of(const Process& process);

}  // namespace rehome
