// The staging directory has one flat file for each database.
#pragma once

#include "sdk/cpp/base/digest.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

inline Path staged_file(const Path& staging, const Path& database) {
  return staging / text("{}.db", sha256(database.native()));
}

}  // namespace rehome::replica
