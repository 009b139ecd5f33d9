#include "plugins/data/archive/dresser.h"

#include <fcntl.h>
#include <unistd.h>

#include "plugins/data/archive/describe.h"
#include "plugins/data/archive/permissions.h"

namespace rehome::archiving {
namespace {

bool is_of_kind(mode_t mode, Kind kind) {
  if (kind == Kind::directory) return S_ISDIR(mode);
  return kind == Kind::symlink ? S_ISLNK(mode) : S_ISREG(mode);
}

}  // namespace

// A directory is dressed after all that it holds, since the way to those unlocks it.
Status Dresser::take(const Entry& entry) {
  while (!directories_.empty() && !is_below(entry.path, directories_.back().path)) TRY(leave_directory());
  if (entry.kind == Kind::link) return {};
  if (entry.kind != Kind::directory) return dress(entry);
  directories_.push_back(entry);
  return {};
}

Status Dresser::finish() {
  while (!directories_.empty()) TRY(leave_directory());
  return {};
}

Status Dresser::leave_directory() {
  TRY(dress(directories_.back()));
  directories_.pop_back();
  return {};
}

// In this order, since a new owner clears the setuid and setgid bits and the capability, and xattrs need a
// writable file.
Status Dresser::dress(const Entry& entry) {
  const std::optional<Present> present = TRY(tree_.find_present(entry.path));
  if (!present || !is_of_kind(present->status.st_mode, entry.kind)) return {};
  const Place& place = present->place;
  Owners::Given given = TRY(owners_.of(entry, tree_.top()));
  const bool has_new_owner = TRY(set_owner(*present, entry, given.ids));
  if (entry.kind != Kind::symlink) {
    const bool has_new_xattrs = TRY(set_xattrs(place, entry, std::move(given.xattrs)));
    if (has_new_owner || has_new_xattrs || (present->status.st_mode & ALLPERMS) != entry.mode) {
      TRY(tree_.set_mode(place, entry.path, static_cast<mode_t>(entry.mode)));
    }
  }
  if (moment_of(present->status.st_mtim) == entry.mtime) return {};
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {entry.mtime.seconds, entry.mtime.nanoseconds}}};
  if (::utimensat(place.directory, place.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0) return {};
  return tree_.failed("cannot set the time of", entry.path);
}

Result<bool> Dresser::set_owner(const Present& present, const Entry& entry, Owners::Ids ids) {
  if (ids == Owners::Ids{present.status.st_uid, present.status.st_gid}) return false;
  const Place& place = present.place;
  if (::fchownat(place.directory, place.name.c_str(), ids.uid, ids.gid, AT_SYMLINK_NOFOLLOW) == 0)
    return true;
  const int number = errno;
  TRY(owners_.leave_out(entry, cannot_hold(number, "owner", shown(tree_.top(), entry.path)).value()));
  return false;
}

Result<bool> Dresser::set_xattrs(const Place& place, const Entry& entry, Xattrs xattrs) {
  if (read_xattrs(place.as_path()) == xattrs) return false;
  TRY(tree_.set_mode(place, entry.path, entry.kind == Kind::directory ? private_directory : private_file));
  tl::expected<void, int> replaced = replace_xattrs(place.as_path(), xattrs);
  if (!replaced && means_unsupported(replaced.error()) &&
      std::erase_if(xattrs, [](const auto& each) { return grants_access(each.first); }) > 0) {
    TRY(owners_.leave_out(
        entry, cannot_hold(replaced.error(), "ACL or capability", shown(tree_.top(), entry.path)).value()));
    replaced = replace_xattrs(place.as_path(), xattrs);
  }
  if (replaced) return true;
  return cannot_hold(replaced.error(), "extended attributes", shown(tree_.top(), entry.path));
}

}  // namespace rehome::archiving
