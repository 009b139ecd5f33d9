#include "plugins/archive/describe.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

namespace rehome::archiving {
namespace {

// Bytes, or an errno.
using Fetched = tl::expected<std::string, int>;

// For calls that give the size when they are given no room.
template <class Get>
Fetched fetch(Get get) {
  const ssize_t wanted = get(nullptr, 0);
  if (wanted < 0) return tl::unexpected(errno);
  if (wanted == 0) return {};
  // Room for the largest, as it may have grown by now.
  std::string bytes(XATTR_SIZE_MAX, '\0');
  const ssize_t got = get(bytes.data(), bytes.size());
  if (got < 0) return tl::unexpected(errno);
  return bytes.substr(0, static_cast<size_t>(got));
}

Fetched symlink_text(const Place& place) {
  std::string target(PATH_MAX, '\0');
  const ssize_t got = ::readlinkat(place.directory, place.name.c_str(), target.data(), target.size());
  if (got < 0) return tl::unexpected(errno == EINVAL ? ENOENT : errno);
  return target.substr(0, static_cast<size_t>(got));
}

tl::expected<void, int> read_details(const Place& place, Entry& entry) {
  if (entry.kind == Kind::symlink) {
    entry.target = TRY(symlink_text(place));
  } else if (entry.kind != Kind::link) {
    entry.xattrs = TRY(xattrs_at(place));
  }
  return {};
}

Kind kind_of(Sort sort) {
  if (sort == Sort::directory) return Kind::directory;
  if (sort == Sort::database) return Kind::database;
  return sort == Sort::symlink ? Kind::symlink : Kind::file;
}

bool may_be_link(const Found& found) {
  return (found.sort == Sort::file || found.sort == Sort::symlink) && found.status.st_nlink > 1;
}

}  // namespace

tl::expected<Xattrs, int> xattrs_at(const Place& place) {
  const std::string path = place.as_path();
  const Fetched names =
      fetch([&](char* into, size_t room) { return ::llistxattr(path.c_str(), into, room); });
  if (!names && names.error() == ENOTSUP) return {};
  if (!names) return tl::unexpected(names.error());
  Xattrs xattrs;
  for (const std::string_view listed : split(*names, '\0')) {
    if (!listed.starts_with(xattr_namespace)) continue;
    const std::string name(listed);
    Fetched value =
        fetch([&](char* into, size_t room) { return ::lgetxattr(path.c_str(), name.c_str(), into, room); });
    if (value || value.error() != ENODATA) xattrs[name] = TRY(std::move(value));
  }
  return xattrs;
}

bool has_same_stamp(const Listed& listed, const struct stat& status) {
  return listed.stamp == stamp_of(status) && listed.entry.mtime == moment_of(status.st_mtim) &&
         (listed.entry.kind != Kind::file || listed.entry.size == status.st_size);
}

Describer::Describer(const Scope& scope) : top_(scope.top) {
  for (const std::string& database : scope.databases) {
    struct stat status {};
    if (::lstat((top_ / database).c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      shared_.emplace(inode_of(status), database);
    }
  }
}

bool Describer::is_link(const Found& found) const {
  return may_be_link(found) && shared_.contains(inode_of(found.status));
}

Result<std::optional<Entry>> Describer::describe(const Found& found) {
  Entry entry{.kind = is_link(found) ? Kind::link : kind_of(found.sort),
              .path = found.path,
              .mode = found.status.st_mode & ALLPERMS,
              .mtime = moment_of(found.status.st_mtim)};
  entry.user = TRY(users_.with_id(found.status.st_uid));
  entry.group = TRY(groups_.with_id(found.status.st_gid));
  if (entry.kind == Kind::file) entry.size = found.status.st_size;
  if (entry.kind == Kind::link) entry.target = shared_.at(inode_of(found.status));
  const auto read = read_details(found.place, entry);
  if (read) return entry;
  if (!means_vanished(read.error())) return cannot_read(read.error(), top_, found.path);
  // Were /proc missing, everything would seem to vanish, and a tree would move as an empty one.
  if (::access(Place{found.place.directory, "."}.as_path().c_str(), F_OK) != 0) {
    return failure(Code::unavailable, "{} cannot be read without /proc; mount it", shown(top_, found.path));
  }
  return std::nullopt;
}

void Describer::keep(const Found& found) {
  if (may_be_link(found)) shared_.emplace(inode_of(found.status), found.path);
}

}  // namespace rehome::archiving
