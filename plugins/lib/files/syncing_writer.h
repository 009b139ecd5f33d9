// Syncs bulk writes as they go, a little at a time and beside the writer.
//
// A disk's flush waits for all that the disk has taken. So an app on the same disk commits quickly only while
// little is unsynced, and the writer's own last sync is short too.
#pragma once

#include "plugins/lib/files/worker_threads.h"
#include "sdk/internal/os/files.h"

namespace rehome {

class SyncingWriter {
 public:
  // Each blocks while the disk is behind, and may give the error of an earlier sync.
  Status write_at(const File& file, int64_t offset, std::string_view bytes);
  // It must come before any other sync, which would no longer hear of an error that one of these has met.
  Status finish();

 private:
  size_t unsynced_ = 0;
  OrderedWork<Status> syncing_{1};
};

}  // namespace rehome
