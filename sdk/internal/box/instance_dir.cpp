#include "sdk/internal/box/instance_dir.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "sdk/internal/box/disk.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/os/xattrs.h"

namespace rehome {
namespace {

// The root of a landed tree has these three names in turn.
Path arriving(const Path& dir) { return dir / work_dir_name / "arriving"; }
Path placed(const Path& dir) { return dir / work_dir_name / "placed"; }
Path leaving(const Path& dir) { return dir / work_dir_name / "leaving"; }
// Marks a directory that was emptied, to tell it from an instance that has no files.
Path vacant(const Path& dir) { return dir / work_dir_name / "vacant"; }

// In an emptied directory, each database is replaced by a placeholder: a symlink to this path, which never
// exists. A late writer then gets an error instead of creating a new, empty database.
constexpr const char* moved_away = ".rehome/moved-away/database";

bool is_placeholder(const Path& path) {
  std::error_code not_a_link;
  return std::filesystem::read_symlink(path, not_a_link) == moved_away;
}

// Treats each file that consists of whole pages as a database, which also covers encrypted ones.
Status leave_placeholders(const Path& dir) {
  constexpr off_t min_page_size = 512;
  for (const std::string& name : TRY(list_directory(leaving(dir)))) {
    const std::optional<struct stat> found = TRY(inspect(leaving(dir) / name));
    if (!found || !S_ISREG(found->st_mode) || found->st_size == 0 || found->st_size % min_page_size != 0 ||
        name.ends_with("-shm"))
      continue;
    // Ignore ENOSPC, because a full volume must not block the parking.
    if (::symlink(moved_away, (dir / name).c_str()) != 0 && errno != EEXIST && errno != ENOSPC)
      return os_error(errno, "cannot create", (dir / name).native());
  }
  return sync_directory(dir);
}

Status remove_placeholders(const Path& dir) {
  if (!TRY(is_present(vacant(dir)))) return {};
  for (const std::string& name : TRY(list_directory(dir))) {
    if (is_placeholder(dir / name)) TRY(remove_durably(dir / name));
  }
  return {};
}

// Creates a private folder, or takes it back. It refuses a symlink, with which the app could redirect the
// agent's writes.
Status claim_folder(const Path& folder) {
  const std::optional<struct stat> found = TRY(inspect(folder));
  if (!found) return make_directories(folder);
  if (!S_ISDIR(found->st_mode))
    return failure(Code::invalid, "{} is in the way of a folder of rehome's; rename it", folder);
  if (found->st_uid == ::geteuid() && (found->st_mode & (S_IRWXG | S_IRWXO)) == 0) return {};
  if (::fchownat(AT_FDCWD, folder.c_str(), ::geteuid(), ::getegid(), AT_SYMLINK_NOFOLLOW) != 0 ||
      ::fchmodat(AT_FDCWD, folder.c_str(), private_directory, AT_SYMLINK_NOFOLLOW) != 0)
    return os_error(errno, "cannot set the owner of", folder.native());
  return {};
}

Status copy_attributes(const Path& from, const struct stat& status, const Path& to) {
  const auto copied = read_xattrs(from).and_then([&](const Xattrs& own) { return replace_xattrs(to, own); });
  if (!copied) return os_error(copied.error(), "cannot set the extended attributes of", to.native());
  const struct stat before = TRY(TRY(File::open(to, O_PATH | O_DIRECTORY | O_NOFOLLOW)).status());
  if ((before.st_uid != status.st_uid || before.st_gid != status.st_gid) &&
      ::chown(to.c_str(), status.st_uid, status.st_gid) != 0)
    return os_error(errno, "cannot set the owner of", to.native());
  if (before.st_mode != status.st_mode && ::chmod(to.c_str(), status.st_mode & ALLPERMS) != 0)
    return os_error(errno, "cannot set the mode of", to.native());
  // Errors are ignored because, as in the archive, nothing depends on a directory's time.
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, status.st_mtim}};
  ::utimensat(AT_FDCWD, to.c_str(), times.data(), 0);
  return {};
}

// Moves each entry whose name is free in `to`, copies the directory's own attributes, and syncs both.
Status move_entries(const Path& from, const Path& to) {
  const struct stat status = TRY(TRY(File::open(from, O_PATH | O_DIRECTORY | O_NOFOLLOW)).status());
  if ((status.st_mode & S_IWUSR) == 0 && ::geteuid() != 0) ::chmod(from.c_str(), status.st_mode | S_IWUSR);
  for (const std::string& name : TRY(entries_of(from))) {
    if (const Status moved = rename_unsynced(from / name, to / name); !failed_with(moved, Code::conflict))
      TRY(moved);
  }
  TRY(copy_attributes(from, status, to));
  TRY(sync_directory(to));
  return sync_directory(from);
}

// Moves the entries of the arriving tree into `dir`. Returns false if something else has taken one of their
// names meanwhile. That entry is then deleted, which is safe because it is only a staged copy.
Result<bool> arrive(const Path& dir) {
  TRY(remove_placeholders(dir));
  TRY(move_entries(arriving(dir), dir));
  const std::vector<std::string> left_over = TRY(list_directory(arriving(dir)));
  for (const std::string& name : left_over) TRY(remove_durably(arriving(dir) / name));
  TRY(remove_durably(vacant(dir)));
  TRY(rename_durably(arriving(dir), placed(dir)));
  return left_over.empty();
}

// Returns the subdirectories of `dir`, or nullopt if this process could not move every entry out of it.
Result<std::optional<std::set<std::string>>> folders_if_emptiable(const Path& dir) {
  const auto is_ours = [](const struct stat& status) {
    return ::geteuid() == 0 || status.st_uid == ::geteuid();
  };
  const std::optional<struct stat> status = TRY(inspect(dir));
  if (!status || !S_ISDIR(status->st_mode) || !is_ours(*status) ||
      ::faccessat(AT_FDCWD, dir.c_str(), R_OK | X_OK, AT_EACCESS) != 0)
    return std::nullopt;
  std::set<std::string> folders;
  for (const std::string& name : TRY(list_directory(dir))) {
    struct statx found {};
    if (::statx(AT_FDCWD, (dir / name).c_str(), AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_UID, &found) != 0) {
      if (errno == ENAMETOOLONG) return std::nullopt;
      return os_error(errno, "cannot inspect", (dir / name).native());
    }
    if ((found.stx_attributes & (STATX_ATTR_MOUNT_ROOT | STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0)
      return std::nullopt;
    if (!S_ISDIR(found.stx_mode)) continue;
    if (::geteuid() != 0 && found.stx_uid != ::geteuid()) return std::nullopt;
    folders.insert(name);
  }
  return folders;
}

// A late writer may have created a new file under a name that was already moved. Keep both, by giving this
// one a numbered suffix.
Status rename_to_free_name(const Path& from, const Path& to) {
  Status moved = rename_unsynced(from, to);
  for (int copy = 2; failed_with(moved, Code::conflict); ++copy)
    moved = rename_unsynced(from, text("{}.{}", to, copy));
  return moved;
}

Failure occupied(const Path& dir) {
  return waiting(Code::conflict, "something else has been put in {}; stop what writes there", dir);
}

}  // namespace

bool is_reserved(std::string_view path) {
  const std::string_view top = path.substr(0, path.find('/'));
  return top == work_dir_name || top == "lost+found";
}

Result<std::vector<std::string>> entries_of(const Path& dir) {
  std::vector<std::string> names = TRY(list_directory(dir));
  const bool is_vacant =
      std::ranges::count(names, work_dir_name) > 0 && is_present(vacant(dir)).value_or(false);
  std::erase_if(names, [&](const std::string& name) {
    return is_reserved(name) || (is_vacant && is_placeholder(dir / name));
  });
  return names;
}

Result<bool> has_work_dir(const Path& dir) {
  struct stat found {};
  if (::lstat((dir / work_dir_name).c_str(), &found) == 0) return S_ISDIR(found.st_mode);
  if (errno == ENOENT || errno == ENOTDIR) return false;
  return os_error(errno, "cannot inspect", dir.native());
}

bool is_mount_point(const Path& path) {
  struct statx found {};
  return ::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &found) == 0 &&
         (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

bool is_unrenamable_dir(const Path& dir) {
  std::error_code unknown;
  return std::filesystem::is_directory(dir, unknown) && !why_not_renamable(dir).empty();
}

std::string why_no_landing(const Path& dir) {
  std::string why = why_not_renamable(dir);
  if (why.empty()) return why;
  // An I/O error does not count as an obstacle. If there is one, the landing fails and is retried.
  if (std::error_code error; !std::filesystem::is_directory(dir, error))
    return error.value() == EIO ? "" : why;
  if (::faccessat(AT_FDCWD, dir.c_str(), W_OK | X_OK, AT_EACCESS) != 0 && errno != EIO)
    return text("it cannot be renamed, and the agent may not write to {}", dir);
  for (const std::string& name : entries_of(dir).value_or(std::vector<std::string>())) {
    if (is_mount_point(dir / name)) return text("neither it nor {}, a mount point, can be renamed", name);
  }
  return "";
}

Status claim_work_dir(const Path& dir) {
  const Path work_dir = dir / work_dir_name;
  for (const Path& folder : {work_dir, work_dir / "staging", work_dir / "parked"}) TRY(claim_folder(folder));
  for (const std::string& host : TRY(list_directory(work_dir / "parked")))
    TRY(claim_folder(work_dir / "parked" / host));
  return {};
}

Result<bool> is_in_place(const Path& dir) {
  if (!TRY(has_work_dir(dir))) return is_present(dir);
  if (TRY(is_present(arriving(dir))) || TRY(is_present(leaving(dir)))) return false;
  return !TRY(is_present(vacant(dir))) || TRY(holds_anything(dir));
}

Result<std::vector<Path>> places_of_tree(const Path& dir) {
  if (!TRY(has_work_dir(dir))) return std::vector{dir};
  return std::vector{dir, placed(dir), arriving(dir), leaving(dir)};
}

Status put_in_place(Context& context, const Path& tree, const Path& dir) {
  if (!is_within(tree, dir)) return rename_durably(tree, dir);
  if (TRY(holds_anything(dir)) || TRY(is_leaving(dir)) || TRY(is_present(placed(dir)))) return occupied(dir);
  TRY(rename_durably(tree, arriving(dir)));
  TRY(context.fault_point("place.arriving"));
  return TRY(arrive(dir)) ? Status() : occupied(dir);
}

Status finish_arriving(const Path& dir) {
  if (TRY(has_work_dir(dir)) && TRY(is_present(arriving(dir)))) TRY(arrive(dir));
  return {};
}

Status sync_place_of(const Path& dir) {
  return sync_directory(TRY(has_work_dir(dir)) ? dir / work_dir_name : nearest_present(dir.parent_path()));
}

Result<std::optional<Path>> gather_entries_to_park(Context& context, const Path& dir) {
  TRY(finish_arriving(dir));
  if (!TRY(is_leaving(dir))) {
    if (TRY(is_present(placed(dir)))) {
      TRY(rename_durably(placed(dir), leaving(dir)));
    } else if (TRY(holds_anything(dir))) {
      TRY(make_directories(leaving(dir)));
    } else {
      TRY(make_directories(vacant(dir)));
      return std::nullopt;
    }
    TRY(context.fault_point("park.leaving"));
  }
  // An earlier attempt may have failed to sync these, and entries must not go into a folder that a power loss
  // could remove.
  TRY(sync_directory(dir / work_dir_name));
  TRY(sync_directory(dir));
  TRY(move_entries(dir, leaving(dir)));
  TRY(make_directories(vacant(dir)));
  TRY(leave_placeholders(dir));
  return leaving(dir);
}

Status move_to_new_directories(const Path& from, const Path& to) {
  const std::optional<std::set<std::string>> folders = TRY(folders_if_emptiable(from));
  if (!folders) return rename_durably(from, to);
  const struct stat status = TRY(inspect(from)).value();
  // If the disk is too full for a new directory, rename the old one. Parking the data matters more.
  if (!make_directories(to) && !TRY(is_present(to))) return rename_durably(from, to);
  // As above: the new directory must be durable before entries go into it.
  TRY(sync_directory(to.parent_path()));
  if (::geteuid() != 0) {
    for (const Path& each : {from, to}) ::chmod(each.c_str(), status.st_mode | S_IRWXU);
  }
  for (const std::string& name : TRY(list_directory(from))) {
    TRY(folders->contains(name) ? move_to_new_directories(from / name, to / name)
                                : rename_to_free_name(from / name, to / name));
  }
  TRY(copy_attributes(from, status, to));
  TRY(sync_directory(to));
  TRY(sync_directory(from));
  if (::rmdir(from.c_str()) != 0) return os_error(errno, "cannot remove", from.native());
  return sync_directory(from.parent_path());
}

Result<bool> is_leaving(const Path& dir) { return TRY(has_work_dir(dir)) && TRY(is_present(leaving(dir))); }

}  // namespace rehome
