// Telling one boot of this box from another.
#pragma once

#include "sdk/internal/os/files.h"

namespace rehome {

inline Result<std::string> boot_id() {
  return std::string(trim(TRY(read_file("/proc/sys/kernel/random/boot_id"))));
}

}  // namespace rehome
