#include "plugins/stores/store-dir/file_system.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "plugins/lib/process/processes.h"
#include "sdk/internal/box/disk.h"

namespace rehome::store_dir {
namespace {

// Their protocols have no locks, so the kernel grants each one locally. Other FUSE file systems, such as
// GlusterFS, CephFS and JuiceFS, do share them, and are left to the proof between two boxes.
constexpr auto lockless_types = std::to_array<std::string_view>(
    {"fuse.sshfs", "fuse.rclone", "fuse.s3fs", "fuse.goofys", "fuse.geesefs", "fuse.gcsfuse", "fuse.blobfuse",
     "fuse.blobfuse2", "fuse.mountpoint-s3", "fuse.curlftpfs", "fuse.gvfsd-fuse", "vboxsf"});
// Some give their name only as the mount's source, and have the plain type "fuse".
constexpr auto lockless_sources = std::to_array<std::string_view>(
    {"sshfs#", "curlftpfs#", "mountpoint-s3", "blobfuse", "s3fs", "http://", "https://"});
// Of NFS, and then of SMB. With local_lock=flock, byte-range locks still reach the server.
constexpr auto lockless_options =
    std::to_array<std::string_view>({"nolock", "local_lock=all", "local_lock=posix", "nobrl"});

}  // namespace

std::optional<std::string> flaw_in_mount(std::string_view line) {
  const size_t separator = line.find(" - ");
  if (separator == std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> fields = split(line.substr(separator + 3), ' ');
  if (fields.size() < 3) return std::nullopt;
  const std::string_view type = fields[0];
  const auto is_source = [&](std::string_view name) { return fields[1].starts_with(name); };
  if (std::ranges::count(lockless_types, type) > 0 ||
      (type == "fuse" && std::ranges::any_of(lockless_sources, is_source)))
    return text("file system ({}) does not share locks between machines", type);
  for (const std::string_view option : split(fields[2], ',')) {
    if (std::ranges::count(lockless_options, option) > 0)
      return text("file system ({}) is mounted with {}, which keeps locks to this machine", type, option);
  }
  return std::nullopt;
}

std::optional<std::string> flaw_in_file_system(const Path& path) {
  struct statx found {};
  if (::statx(AT_FDCWD, nearest_present(path).c_str(), 0, STATX_MNT_ID, &found) != 0 ||
      (found.stx_mask & STATX_MNT_ID) == 0)
    return std::nullopt;
  const std::string table = read_proc_file("/proc/self/mountinfo").value_or(std::nullopt).value_or("");
  const std::string id = text("{} ", found.stx_mnt_id);
  for (const std::string_view line : split(table, '\n')) {
    if (line.starts_with(id)) return flaw_in_mount(line);
  }
  return std::nullopt;
}

}  // namespace rehome::store_dir
