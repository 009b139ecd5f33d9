#include "plugins/landing/site.h"

#include <fcntl.h>

namespace rehome::landing {

Result<Journal<Entries>> open_journal(Call& call, const HostName& host, const std::string& move) {
  return Journal<Entries>::open(call, host, move, hooks::landing);
}

// A device's number can change at a reboot, and an inode's is used again; a birth time does neither.
Result<std::string> identity_of(const Path& path) {
  struct statx found {};
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &found) != 0) {
    if (errno == ENOENT) return "";
    return os_error(errno, "cannot inspect", path.native());
  }
  return text("{}:{}.{}", found.stx_ino, found.stx_btime.tv_sec, found.stx_btime.tv_nsec);
}

Result<bool> is_landed(const Journal<Entries>& journal) {
  return !journal->identity.empty() && TRY(identity_of(journal->dir)) == journal->identity;
}

Path hash_cache(const Call& call, const std::string& move) {
  return call.box().data_dir / "cache" / move / "hashes";
}

Parking parking_for(Call& call, const ItemRequest& request) {
  return {call, Disk(call.box().data_dir), request.instance,
          text("{}-found", request.record.move.value().id)};
}

Result<Row> row_of(Call& call, const HostName& host) {
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {host})).row;
  if (!row) return waiting(Code::not_found, "the registry has no row for {}", host);
  return *row;
}

}  // namespace rehome::landing
