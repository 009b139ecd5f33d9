#include "plugins/lib/role/footprint.h"

#include <fcntl.h>

#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome {

Result<Journal<Footprint>> open_footprint(Call& call, const HostName& host, const std::string& move) {
  return Journal<Footprint>::open(call, host, move, hooks::landing);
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

Result<bool> is_landed(const Footprint& footprint) {
  if (footprint.identity.empty()) return false;
  for (const Path& place : TRY(places_of_tree(footprint.dir))) {
    if (TRY(identity_of(place)) == footprint.identity) return true;
  }
  return false;
}

Result<bool> note_own(Footprint& footprint, const Path& file) {
  const std::optional<std::string> bytes = TRY(read_if_present(file));
  if (!bytes) return footprint.files.erase(file.filename()) > 0;
  return std::exchange(footprint.files[file.filename()], sha256(*bytes)) != sha256(*bytes);
}

Result<bool> is_own(const Footprint& footprint, const Path& file) {
  const auto noted = footprint.files.find(file.filename());
  const std::optional<struct stat> found = TRY(inspect(file));
  if (noted == footprint.files.end() || !found || !S_ISREG(found->st_mode) ||
      std::cmp_greater(found->st_size, default_read_limit))
    return false;
  return sha256(TRY(read_file(file))) == noted->second;
}

Path hash_cache(const Call& call, const std::string& move) {
  return call.box().data_dir / "cache" / move / "hashes";
}

Path block_memory(const Call& call, const std::string& move) {
  return hash_cache(call, move).replace_filename("blocks");
}

}  // namespace rehome
