// Syncs bulk writes as they go, a little at a time and beside the writer.
//
// A disk's flush waits for all that the disk has taken. So an app on the same disk commits quickly only while
// little is unsynced, and the writer's own last sync is short too.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "plugins/lib/files/worker_threads.h"
#include "sdk/internal/os/files.h"

namespace rehome {

class SyncingWriter {
 public:
  // Each blocks while the disk is behind, and may give the error of an earlier sync.
  Status write_at(const File& file, int64_t offset, std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, bytes_per_sync - unsynced_);
      TRY(file.write_at(offset, piece));
      offset += std::ssize(piece);
      bytes.remove_prefix(piece.size());
      unsynced_ += piece.size();
      if (unsynced_ < bytes_per_sync) continue;
      TRY(finish());
      unsynced_ = 0;
      File own(Fd(::fcntl(file.fd(), F_DUPFD_CLOEXEC, 0)), file.path());
      syncing_.add([own = std::move(own)] { return sync_data(own); });
    }
    return {};
  }

  // It must come before any other sync, which would no longer hear of an error that one of these has met.
  Status finish() { return syncing_.empty() ? Status() : syncing_.take(); }

 private:
  static constexpr size_t bytes_per_sync = size_t{2} << 20U;

  static Status sync_data(const File& file) {
    return ::fdatasync(file.fd()) == 0 ? Status() : os_error(errno, "cannot sync", file.path().native());
  }

  size_t unsynced_ = 0;
  OrderedWork<Status> syncing_{1};
};

}  // namespace rehome
