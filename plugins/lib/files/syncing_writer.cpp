#include "plugins/lib/files/syncing_writer.h"

#include <fcntl.h>
#include <unistd.h>

namespace rehome {
namespace {

constexpr size_t bytes_per_sync = size_t{2} << 20U;

Status sync_data(const File& file) {
  return ::fdatasync(file.fd()) == 0 ? Status() : os_error(errno, "cannot sync", file.path().native());
}

}  // namespace

Status SyncingWriter::write_at(const File& file, int64_t offset, std::string_view bytes) {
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

Status SyncingWriter::finish() { return syncing_.empty() ? Status() : syncing_.take(); }

}  // namespace rehome
