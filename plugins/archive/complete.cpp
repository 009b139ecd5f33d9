#include "plugins/archive/complete.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

#include "plugins/archive/accounts.h"
#include "plugins/archive/describe.h"
#include "sdk/support/users.h"

namespace rehome::archiving {
namespace {

struct Present {
  Place place;
  struct stat status;
};

Result<std::optional<Present>> find_present(Tree& tree, std::string_view path) {
  const std::optional<Place> place = TRY(tree.find(path));
  if (!place) return std::nullopt;
  const std::optional<struct stat> status = TRY(tree.inspect(*place, path));
  if (!status) return std::nullopt;
  return Present{*place, *status};
}

bool is_of_kind(mode_t mode, Kind kind) {
  if (kind == Kind::directory) return S_ISDIR(mode);
  return kind == Kind::symlink ? S_ISLNK(mode) : S_ISREG(mode);
}

Status set_mode(const Tree& tree, const Place& place, const Entry& entry, int64_t mode) {
  if (::fchmodat(place.directory, place.name.c_str(), static_cast<mode_t>(mode), AT_SYMLINK_NOFOLLOW) == 0)
    return {};
  return tree.failed("cannot set the mode of", entry.path);
}

// An earlier try may have got as far as making it read-only.
Status unlock_directory(Tree& tree, const Entry& entry) {
  const std::optional<Present> present = TRY(find_present(tree, entry.path));
  if (!present || !S_ISDIR(present->status.st_mode) || (present->status.st_mode & S_IRWXU) == S_IRWXU)
    return {};
  return set_mode(tree, present->place, entry, private_directory);
}

Status link_to(Tree& tree, const Entry& entry, const Present& original) {
  const std::optional<Place> place = TRY(tree.find(entry.path));
  if (!place) return {};
  if (const std::optional<struct stat> there = TRY(tree.inspect(*place, entry.path))) {
    if (inode_of(*there) == inode_of(original.status)) return {};
    TRY(tree.clear(*place, entry.path));
  }
  const Place& from = original.place;
  if (::linkat(from.directory, from.name.c_str(), place->directory, place->name.c_str(), 0) == 0) return {};
  return tree.failed("cannot make the hard link", entry.path);
}

Status link_database(Tree& tree, const Entry& entry, const Path& file) {
  Present staged{.place = {AT_FDCWD, file}};
  if (::lstat(file.c_str(), &staged.status) != 0) return os_error(errno, "cannot inspect", shown(file, ""));
  return link_to(tree, entry, staged);
}

// Gives entries their metadata.
class Dresser {
 public:
  Dresser(Tree& tree, std::optional<User> user) : tree_(tree), user_(std::move(user)) {}

  // A directory is dressed after all that it holds, which its mode might put out of reach.
  Status take(const Entry& entry) {
    while (!directories_.empty() && !is_below(entry.path, directories_.back().path)) TRY(leave_directory());
    if (entry.kind == Kind::link) return {};
    if (entry.kind != Kind::directory) return dress(entry);
    directories_.push_back(entry);
    return {};
  }

  Status finish() {
    while (!directories_.empty()) TRY(leave_directory());
    return {};
  }

 private:
  Status leave_directory() {
    TRY(dress(directories_.back()));
    directories_.pop_back();
    return {};
  }

  // In this order, since a new owner clears the setuid and setgid bits, and xattrs need a writable file.
  Status dress(const Entry& entry) {
    const std::optional<Present> present = TRY(find_present(tree_, entry.path));
    if (!present || !is_of_kind(present->status.st_mode, entry.kind)) return {};
    const Place& place = present->place;
    const bool has_new_owner = TRY(set_owner(*present, entry));
    if (entry.kind != Kind::symlink) {
      TRY(set_xattrs(place, entry));
      if (has_new_owner || !entry.xattrs.empty() || (present->status.st_mode & ALLPERMS) != entry.mode) {
        TRY(set_mode(tree_, place, entry, entry.mode));
      }
    }
    if (moment_of(present->status.st_mtim) == entry.mtime) return {};
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {entry.mtime.seconds, entry.mtime.nanoseconds}}};
    if (::utimensat(place.directory, place.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0) return {};
    return tree_.failed("cannot set the time of", entry.path);
  }

  Result<bool> set_owner(const Present& present, const Entry& entry) {
    std::optional<uid_t> uid;
    std::optional<gid_t> gid;
    if (user_) {
      uid = user_->uid;
      gid = user_->gid;
    } else if (is_root_) {
      uid = TRY(users_.id_of(entry.user.name));
      gid = TRY(groups_.id_of(entry.group.name));
      if (entry.kind != Kind::directory &&
          ((!uid && (entry.mode & S_ISUID) != 0) || (!gid && runs_as_group(entry)))) {
        return failure(
            Code::invalid,
            "{} is setuid or setgid to an owner that this box lacks, and would run as root; add that "
            "owner here, or set apps.NAME.user",
            shown(tree_.top(), entry.path));
      }
    }
    const uid_t new_uid = uid.value_or(present.status.st_uid);
    const gid_t new_gid = gid.value_or(present.status.st_gid);
    if (new_uid == present.status.st_uid && new_gid == present.status.st_gid) return false;
    const Place& place = present.place;
    if (::fchownat(place.directory, place.name.c_str(), new_uid, new_gid, AT_SYMLINK_NOFOLLOW) == 0)
      return true;
    return tree_.failed("cannot set the owner of", entry.path);
  }

  static bool runs_as_group(const Entry& entry) {
    return (entry.mode & S_ISGID) != 0 && (entry.mode & S_IXGRP) != 0;
  }

  Status set_xattrs(const Place& place, const Entry& entry) const {
    if (entry.xattrs.empty()) return {};
    TRY(set_mode(tree_, place, entry, entry.kind == Kind::directory ? private_directory : private_file));
    for (const auto& [name, value] : entry.xattrs) {
      if (::lsetxattr(place.as_path().c_str(), name.c_str(), value.data(), value.size(), 0) != 0) {
        return tree_.failed("cannot set the extended attributes of", entry.path);
      }
    }
    return {};
  }

  Tree& tree_;
  std::optional<User> user_;
  bool is_root_ = ::geteuid() == 0;
  Accounts users_{Accounts::Table::users};
  Accounts groups_{Accounts::Table::groups};
  std::vector<Entry> directories_;
};

Status for_each_entry(const Context& context, const Path& path,
                      const std::function<Status(const Entry&)>& use) {
  std::optional<LedgerReader> ledger = TRY(LedgerReader::open(path));
  if (!ledger) return failure(Code::corrupt, "{} is missing or damaged; the files must be staged anew", path);
  while (ledger->current()) {
    TRY(context.carry_on());
    TRY(use(ledger->current()->entry));
    TRY(ledger->next());
  }
  return {};
}

Status link_databases(const Context& context, Tree& tree, const Completion& completion) {
  std::map<std::string, Path> unplaced;
  for (const DatabaseFile& database : completion.databases) unplaced[database.path] = database.file;
  TRY(for_each_entry(context, completion.ledger, [&](const Entry& entry) -> Status {
    if (entry.kind == Kind::directory) return unlock_directory(tree, entry);
    if (entry.kind != Kind::database) return {};
    const auto staged = unplaced.extract(entry.path);
    return staged ? link_database(tree, entry, staged.mapped()) : Status();
  }));
  if (unplaced.empty()) return {};
  return failure(Code::corrupt, "the rounds of files have no place for the database {}",
                 shown(unplaced.begin()->first, ""));
}

Status link_names(const Context& context, Tree& tree, const Path& ledger) {
  Tree originals = TRY(Tree::open(tree.top()));
  return for_each_entry(context, ledger, [&](const Entry& entry) -> Status {
    if (entry.kind != Kind::link) return {};
    const std::optional<Present> original = TRY(find_present(originals, entry.target));
    return original && !S_ISDIR(original->status.st_mode) ? link_to(tree, entry, *original) : Status();
  });
}

}  // namespace

Status complete_tree(Context& context, Tree& tree, const Completion& completion) {
  std::optional<User> user;
  if (!completion.user.empty()) user = TRY(find_user(completion.user));
  TRY(link_databases(context, tree, completion));
  TRY(link_names(context, tree, completion.ledger));
  TRY(context.fault_point("archive.linked"));
  Dresser dresser(tree, std::move(user));
  TRY(for_each_entry(context, completion.ledger, [&](const Entry& entry) { return dresser.take(entry); }));
  TRY(dresser.finish());
  return tree.sync();
}

}  // namespace rehome::archiving
