#include "plugins/features/evictor/tree_checks.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <map>
#include <set>

#include "plugins/lib/files/tree_walk.h"
#include "plugins/lib/process/hidden_writers.h"
#include "plugins/lib/process/open_files.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/patterns.h"
#include "sdk/internal/os/xattrs.h"

namespace rehome::evicting {
namespace {

using EntryVisitor = std::function<Status(const Path&, const struct stat&)>;

// Visits all that an eviction deletes below `dir`, except sockets. In a directory that cannot be renamed, the
// entries that belong to the volume stay.
Status for_each_entry(const Context& context, const Path& dir, const EntryVisitor& visit) {
  const bool keeps_reserved = is_unrenamable_dir(dir);
  return walk_tree(dir, [&](const Path& path, std::filesystem::file_type) -> Result<Descend> {
    TRY(context.check_not_cancelled());
    if (keeps_reserved && is_reserved(path.native())) return Descend::no;
    const std::optional<struct stat> found = TRY(inspect(dir / path));
    if (found && !S_ISSOCK(found->st_mode)) TRY(visit(path, *found));
    return Descend::yes;
  });
}

Failure obstacle_at(const Path& path, std::string_view what) {
  return failure(Code::forbidden, "the entry {} {}", path.empty() ? "." : escape_controls(path.native()),
                 what);
}

Status require_plain_inode(const Path& dir, const Path& path) {
  struct statx found {};
  if (::statx(AT_FDCWD, (dir / path).c_str(), AT_SYMLINK_NOFOLLOW, 0, &found) != 0)
    return os_error(errno, "cannot inspect", (dir / path).native());
  if (!path.empty() && (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0)
    return obstacle_at(path, "is a mount point");
  if ((found.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0)
    return obstacle_at(path, "is immutable or append-only");
  return {};
}

// Returns the names of all extended attributes but the SELinux label, which the policy gives to a restored
// file.
Result<std::set<std::string>> attribute_names(const Path& path) {
  constexpr size_t longest_list = 65536;
  const ssize_t wanted = ::llistxattr(path.c_str(), nullptr, 0);
  if (wanted == 0 || (wanted < 0 && errno == ENOTSUP)) return std::set<std::string>();
  std::string list(longest_list, '\0');
  const ssize_t size = ::llistxattr(path.c_str(), list.data(), list.size());
  if (size < 0) return os_error(errno, "cannot list the extended attributes of", path.native());
  list.resize(static_cast<size_t>(size));
  std::set<std::string> names;
  for (const std::string_view name : split(list, '\0')) {
    if (!name.empty() && name != "security.selinux") names.emplace(name);
  }
  return names;
}

Result<bool> have_same_attributes(const Path& one, const Path& other) {
  const std::set<std::string> names = TRY(attribute_names(one));
  if (names != TRY(attribute_names(other))) return false;
  if (names.empty()) return true;
  const auto values = read_xattrs(one);
  return values && values == read_xattrs(other);
}

}  // namespace

Status require_all_can_be_copied(const Context& context, const Instance& instance) {
  const Patterns excluded(instance.app.selection.exclude);
  // For each file with several names: the first of them, and how many have not been seen.
  std::map<ino_t, std::pair<Path, nlink_t>> linked;
  TRY(require_plain_inode(instance.dir, {}));
  TRY(for_each_entry(context, instance.dir, [&](const Path& path, const struct stat& status) -> Status {
    if (excluded.matches(path.native()))
      return obstacle_at(path, "exists, and the app's `exclude` leaves it out");
    if (is_reserved(path.native())) return obstacle_at(path, "has a name that no copy takes");
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode))
      return obstacle_at(path, "is a FIFO or a device");
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1)
      --linked.try_emplace(status.st_ino, path, status.st_nlink).first->second.second;
    return require_plain_inode(instance.dir, path);
  }));
  for (const auto& [inode, names] : linked) {
    if (names.second != 0) return obstacle_at(names.first, "has a hard link outside the directory");
  }
  return {};
}

Status require_same_entries(const Context& context, const Path& dir, const Path& restored,
                            const std::vector<Path>& databases) {
  std::set<Path> sidecars;
  for (const Path& database : databases) {
    for (const std::string_view suffix : sidecar_suffixes) sidecars.emplace(text("{}{}", database, suffix));
  }
  const auto compare = [&](const Path& path, const struct stat& status) -> Status {
    const std::optional<struct stat> copy = TRY(inspect(restored / path));
    if (!copy && S_ISREG(status.st_mode) && sidecars.contains(path)) return {};
    if (!copy) return obstacle_at(path, "is not in the copy");
    if (copy->st_mode != status.st_mode || copy->st_uid != status.st_uid || copy->st_gid != status.st_gid)
      return obstacle_at(path, "would come back with another mode or owner");
    if (!TRY(have_same_attributes(dir / path, restored / path)))
      return obstacle_at(path, "would come back with other extended attributes");
    return {};
  };
  const std::optional<struct stat> top = TRY(inspect(dir));
  if (!top) return obstacle_at({}, "is missing");
  TRY(compare({}, *top));
  return for_each_entry(context, dir, compare);
}

Status require_unused(const Path& dir) {
  const InstanceDirMatcher matcher = TRY(InstanceDirMatcher::at(dir));
  for (const Process& process : TRY(list_processes())) {
    if (process.id.pid == ::getpid()) continue;
    const std::string root = matcher.root_of(process);
    for (const Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
      if (const std::optional<std::string> path = matcher.below(each.target, root))
        return waiting(Code::conflict, "a process has {} open", escape_controls(*path));
    }
  }
  const LeaseFindings leases = TRY(try_leases(dir, std::nullopt, {}));
  if (leases.open.empty()) return {};
  return waiting(Code::conflict, "a process has {} open", escape_controls(leases.open.front().native()));
}

Result<Digest> stamp_of_tree(const Context& context, const Path& dir) {
  Sha256 stamp;
  TRY(for_each_entry(context, dir, [&](const Path& path, const struct stat& status) {
    // A rename sets the change time of the entry itself, and may set a directory's other time.
    const timespec changed = path.has_parent_path() ? status.st_ctim : timespec{};
    const timespec written = S_ISDIR(status.st_mode) ? timespec{} : status.st_mtim;
    stamp.update(text("{} {} {} {} {}.{} {}.{} {}:{}\n", status.st_mode, status.st_uid, status.st_gid,
                      S_ISDIR(status.st_mode) ? 0 : status.st_size, written.tv_sec, written.tv_nsec,
                      changed.tv_sec, changed.tv_nsec, path.native().size(), path));
    return Status();
  }));
  return stamp.finish();
}

}  // namespace rehome::evicting
