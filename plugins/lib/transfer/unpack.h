// Turns a copy in the store into a verified tree on this box, outside any move. Exports use it, and so do an
// eviction's read-back and its restore.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

struct UnpackRequest {
  HostName host;
  std::string store;          // The URL of the store that has the segments.
  std::vector<Round> rounds;  // Authenticated, and not empty.
  Selection selection;
  Path scratch;              // An absent folder, which the caller removes afterwards, also after an error.
  int64_t reserve = 0;       // As in ApplyRequest.
  bool best_effort = false;  // As in AssembleRequest.
};

struct Unpacked {
  Assembled assembled;                  // Each entry has the owner that it had.
  std::vector<DatabaseFile> databases;  // Hard links to the tree's databases.
};

// Downloads all rounds, and reads the result in full. Fails with Code::corrupt unless it has the last round's
// digests.
Result<Unpacked> unpack_copy(Context& context, const UnpackRequest& request);

}  // namespace rehome
