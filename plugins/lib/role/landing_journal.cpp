#include "plugins/lib/role/landing_journal.h"

#include <fcntl.h>

#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome {

Result<Journal<LandingEntries>> open_landing_journal(Call& call, const HostName& host,
                                                     const std::string& move) {
  return Journal<LandingEntries>::open(call, host, move, hooks::landing);
}

Result<Journal<LandingEntries>> open_landing_journal(Call& call, const Record& record) {
  return open_landing_journal(call, record.host, record.move.value().id.str());
}

// Uses the inode and the birth time. A device number can change at a reboot, and an inode number alone can be
// reused.
Result<std::string> identity_of(const Path& path) {
  struct statx found {};
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &found) != 0) {
    if (errno == ENOENT) return "";
    return os_error(errno, "cannot inspect", path.native());
  }
  return text("{}:{}.{}", found.stx_ino, found.stx_btime.tv_sec, found.stx_btime.tv_nsec);
}

Result<bool> is_landed(const LandingEntries& entries) {
  if (entries.identity.empty()) return false;
  for (const Path& place : TRY(places_of_tree(entries.dir))) {
    if (TRY(identity_of(place)) == entries.identity) return true;
  }
  return false;
}

Result<bool> record_own_file(LandingEntries& entries, const Path& file) {
  const std::optional<std::string> bytes = TRY(read_if_present(file));
  if (!bytes) return entries.files.erase(file.filename()) > 0;
  return std::exchange(entries.files[file.filename()], sha256(*bytes)) != sha256(*bytes);
}

Result<bool> is_own_file(const LandingEntries& entries, const Path& file) {
  const auto noted = entries.files.find(file.filename());
  const std::optional<struct stat> found = TRY(inspect(file));
  if (noted == entries.files.end() || !found || !S_ISREG(found->st_mode) ||
      std::cmp_greater(found->st_size, default_read_limit))
    return false;
  return sha256(TRY(read_file(file))) == noted->second;
}

Path file_hash_cache(const Call& call, const std::string& move) {
  return call.box().data_dir / "cache" / move / "hashes";
}

Path block_hash_cache(const Call& call, const std::string& move) {
  return file_hash_cache(call, move).replace_filename("blocks");
}

}  // namespace rehome
