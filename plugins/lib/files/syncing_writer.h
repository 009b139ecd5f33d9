// Writes bulk data, and syncs it in small steps on a background thread. The replica and the archive use it to
// apply rounds.
//
// A disk's flush waits for everything that the disk has accepted. Keeping little data unsynced therefore lets
// an app on the same disk commit quickly, and also shortens the writer's own final sync.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "plugins/lib/files/worker_threads.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// Not thread-safe. It does not make the last bytes durable: call `finish`, and then sync as usual.
class SyncingWriter {
 public:
  // Blocks while the previous sync is still running, and may return that sync's error.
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

  // Waits for the background sync and returns its result. Call it before any other sync of the files, because
  // the kernel reports a write error only once.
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
