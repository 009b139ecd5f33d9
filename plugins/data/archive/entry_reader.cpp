#include "plugins/data/archive/entry_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

namespace rehome::archiving {
namespace {

tl::expected<std::string, int> symlink_text(const NameInDir& location) {
  std::string target(PATH_MAX, '\0');
  const ssize_t got = ::readlinkat(location.directory, location.name.c_str(), target.data(), target.size());
  if (got < 0) return tl::unexpected(errno == EINVAL ? ENOENT : errno);
  return target.substr(0, static_cast<size_t>(got));
}

tl::expected<void, int> read_details(const NameInDir& location, Entry& entry) {
  if (entry.kind == Kind::symlink) {
    entry.target = TRY(symlink_text(location));
  } else if (entry.kind != Kind::link) {
    entry.xattrs = TRY(read_xattrs(location.as_path()));
  }
  return {};
}

Kind kind_of(EntryType type) {
  if (type == EntryType::directory) return Kind::directory;
  if (type == EntryType::database) return Kind::database;
  return type == EntryType::symlink ? Kind::symlink : Kind::file;
}

bool may_be_link(const WalkEntry& found) {
  return (found.type == EntryType::file || found.type == EntryType::symlink) && found.status.st_nlink > 1;
}

}  // namespace

bool has_same_stamp(const ListedEntry& listed, const struct stat& status) {
  return listed.stamp == stamp_of(status) && listed.entry.mtime == file_time_of(status.st_mtim) &&
         (listed.entry.kind != Kind::file || listed.entry.size == status.st_size);
}

EntryReader::EntryReader(const WalkScope& scope) : top_(scope.top) {
  for (const std::string& database : scope.databases) {
    struct stat status {};
    if (::lstat((top_ / database).c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      shared_.emplace(inode_of(status), database);
    }
  }
}

bool EntryReader::is_link(const WalkEntry& found) const {
  return may_be_link(found) && shared_.contains(inode_of(found.status));
}

Result<std::optional<Entry>> EntryReader::describe(const WalkEntry& found) {
  Entry entry{.kind = is_link(found) ? Kind::link : kind_of(found.type),
              .path = found.path,
              .mode = found.status.st_mode & ALLPERMS,
              .mtime = file_time_of(found.status.st_mtim)};
  entry.user = TRY(users_.with_id(found.status.st_uid));
  entry.group = TRY(groups_.with_id(found.status.st_gid));
  if (entry.kind == Kind::file) entry.size = found.status.st_size;
  if (entry.kind == Kind::link) entry.target = shared_.at(inode_of(found.status));
  const auto read = read_details(found.location, entry);
  if (read) return name_acl_entries(std::move(entry));
  if (!means_vanished(read.error())) return cannot_read(read.error(), top_, found.path);
  // Without /proc, every path would seem to have vanished, and the tree would move as an empty one.
  if (::access(NameInDir{found.location.directory, "."}.as_path().c_str(), F_OK) != 0) {
    return failure(Code::unavailable, "{} cannot be read without /proc; mount it",
                   display_path(top_, found.path));
  }
  return std::nullopt;
}

Result<std::optional<Entry>> EntryReader::name_acl_entries(Entry entry) {
  for (const AclEntry& named : named_in_acls(entry)) {
    const Owner owner = TRY((named.tag == ACL_USER ? users_ : groups_).with_id(named.id));
    if (!owner.name.empty()) entry.acl_names[acl_name_key(named)] = owner.name;
  }
  return entry;
}

void EntryReader::keep(const WalkEntry& found) {
  if (may_be_link(found)) shared_.emplace(inode_of(found.status), found.path);
}

}  // namespace rehome::archiving
