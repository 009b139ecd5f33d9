#include "plugins/data/archive/assembler.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "plugins/data/archive/entry_reader.h"
#include "plugins/data/archive/owners.h"
#include "plugins/data/archive/permissions.h"
#include "plugins/data/archive/staged_tree.h"

namespace rehome::archiving {
namespace {

// Takes entries in the order of a walk, each after the directories above it. A file that is as it should be
// is left alone, and so keeps its ctime.
class Dresser {
 public:
  Dresser(Tree& tree, Owners& owners) : tree_(tree), owners_(owners) {}

  Status take(const Entry& entry);
  Status finish();

 private:
  Status leave_directory();
  Status dress(const Entry& entry);
  // Both say whether they changed anything, which also changes the mode.
  Result<bool> set_owner(const Present& present, const Entry& entry, Owners::Ids ids);
  Result<bool> set_xattrs(const Place& place, const Entry& entry, Xattrs xattrs);

  Tree& tree_;
  Owners& owners_;
  std::vector<Entry> directories_;
};

bool is_of_kind(mode_t mode, Kind kind) {
  if (kind == Kind::directory) return S_ISDIR(mode);
  return kind == Kind::symlink ? S_ISLNK(mode) : S_ISREG(mode);
}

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

}  // namespace

Completion::Completion(Context& context, Tree tree, Path ledger, Owners owners, Touched touched)
    : context_(&context),
      tree_(std::move(tree)),
      ledger_(std::move(ledger)),
      owners_(std::move(owners)),
      touched_(std::move(touched)) {}

Result<Completion> Completion::plan(Context& context, const Path& top, const Path& ledger,
                                    const std::vector<DatabaseFile>& databases, Owners owners,
                                    Touched touched, const std::optional<OwnerNames>& linkless) {
  Completion completion(context, TRY(Tree::open(top)), ledger, std::move(owners), std::move(touched));
  for (const DatabaseFile& database : databases) {
    completion.databases_[database.path] = database.file;
    completion.touched_.add(database.path.native());
  }
  if (linkless && !completion.touched_.is_everything()) {
    TRY(completion.gather_touched(*linkless));
    if (!completion.has_links_) return completion;
  }
  for (bool again = true; again;) again = TRY(completion.gather());
  return completion;
}

Status Completion::gather_touched(const OwnerNames& names) {
  TRY(owners_.look_up(names));
  std::vector<std::string_view> paths(touched_.paths().begin(), touched_.paths().end());
  std::ranges::sort(paths, comes_before);
  LedgerReader ledger = TRY(open_ledger());
  for (const std::string_view path : paths) {
    TRY(ledger.skip_to(path));
    if (!ledger.current() || ledger.current()->entry.path != path) continue;
    const Entry& entry = touched_entries_.emplace_back(ledger.current()->entry);
    has_links_ = has_links_ || entry.kind == Kind::link;
    if (entry.kind != Kind::link) TRY(owners_.of(entry, tree_.top()));
  }
  return {};
}

// The names of one inode are touched together. Says whether that took in more, which it may have passed.
Result<bool> Completion::gather() {
  bool grew = false;
  touched_entries_.clear();
  TRY(for_each_listed([&](const Entry& entry) -> Status {
    has_links_ = has_links_ || entry.kind == Kind::link;
    if (entry.kind != Kind::link) {
      TRY(owners_.of(entry, tree_.top()));
    } else if (touched_.has(entry.path) != touched_.has(entry.target)) {
      touched_.add(entry.path);
      touched_.add(entry.target);
      grew = true;
    }
    if (!touched_.is_everything() && touched_.has(entry.path)) touched_entries_.push_back(entry);
    return {};
  }));
  return grew && !touched_.is_everything();
}

Result<LedgerReader> Completion::open_ledger() const {
  std::optional<LedgerReader> ledger = TRY(LedgerReader::open(ledger_));
  if (!ledger)
    return failure(Code::corrupt, "{} is missing or damaged; the files must be staged anew", ledger_);
  return std::move(*ledger);
}

Status Completion::for_each_listed(const Use& use) const {
  LedgerReader ledger = TRY(open_ledger());
  while (ledger.current()) {
    TRY(context_->carry_on());
    TRY(use(ledger.current()->entry));
    TRY(ledger.next());
  }
  return {};
}

Status Completion::for_each_touched(const Use& use) const {
  if (touched_.is_everything()) return for_each_listed(use);
  for (const Entry& entry : touched_entries_) {
    TRY(context_->carry_on());
    TRY(use(entry));
  }
  return {};
}

Status Completion::link_databases() {
  std::map<std::string, Path> unplaced = databases_;
  if (unplaced.empty()) return {};
  TRY(for_each_touched([&](const Entry& entry) -> Status {
    if (entry.kind != Kind::database) return {};
    const auto staged = unplaced.extract(entry.path);
    return staged ? link_database(tree_, entry, staged.mapped()) : Status();
  }));
  if (unplaced.empty()) return {};
  return failure(Code::corrupt, "the rounds of files have no place for the database {}",
                 shown(unplaced.begin()->first, ""));
}

Status Completion::link_names() {
  Tree originals = TRY(Tree::open(tree_.top()));
  return for_each_touched([&](const Entry& entry) -> Status {
    if (entry.kind != Kind::link) return {};
    const std::optional<Present> original = TRY(originals.find_present(entry.target));
    return original && !S_ISDIR(original->status.st_mode) ? link_to(tree_, entry, *original) : Status();
  });
}

Status Completion::carry_out() {
  TRY(link_databases());
  TRY(link_names());
  TRY(context_->fault_point("archive.linked"));
  Dresser dresser(tree_, owners_);
  TRY(for_each_touched([&](const Entry& entry) { return dresser.take(entry); }));
  TRY(dresser.finish());
  return tree_.sync(touched_);
}

}  // namespace rehome::archiving
