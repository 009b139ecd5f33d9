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

// Sets the owners, xattrs, modes and mtimes of a tree's entries, which must come in walk order. A file that
// is already correct is left alone, and so keeps its ctime.
class MetadataWriter {
 public:
  MetadataWriter(StagedTree& tree, OwnerMapper& owners) : tree_(tree), owners_(owners) {}

  Status take(const Entry& entry);
  Status finish();

 private:
  Status leave_directory();
  Status set_metadata(const Entry& entry);
  // Both return true if they changed anything. The mode must then be set again.
  Result<bool> set_owner(const ExistingEntry& existing, const Entry& entry, OwnerMapper::Ids ids);
  Result<bool> set_xattrs(const NameInDir& location, const Entry& entry, Xattrs xattrs);

  StagedTree& tree_;
  OwnerMapper& owners_;
  std::vector<Entry> directories_;
};

bool is_of_kind(mode_t mode, Kind kind) {
  if (kind == Kind::directory) return S_ISDIR(mode);
  return kind == Kind::symlink ? S_ISLNK(mode) : S_ISREG(mode);
}

// A directory's metadata is set after that of its contents, because reaching those makes it writable.
Status MetadataWriter::take(const Entry& entry) {
  while (!directories_.empty() && !is_below(entry.path, directories_.back().path)) TRY(leave_directory());
  if (entry.kind == Kind::link) return {};
  if (entry.kind != Kind::directory) return set_metadata(entry);
  directories_.push_back(entry);
  return {};
}

Status MetadataWriter::finish() {
  while (!directories_.empty()) TRY(leave_directory());
  return {};
}

Status MetadataWriter::leave_directory() {
  TRY(set_metadata(directories_.back()));
  directories_.pop_back();
  return {};
}

// The order matters: a new owner clears the setuid and setgid bits and the capability, and setting xattrs
// needs a writable file.
Status MetadataWriter::set_metadata(const Entry& entry) {
  const std::optional<ExistingEntry> existing = TRY(tree_.find_existing(entry.path));
  if (!existing || !is_of_kind(existing->status.st_mode, entry.kind)) return {};
  const NameInDir& location = existing->location;
  OwnerMapper::Mapped mapped = TRY(owners_.of(entry, tree_.top()));
  const bool has_new_owner = TRY(set_owner(*existing, entry, mapped.ids));
  if (entry.kind != Kind::symlink) {
    const bool has_new_xattrs = TRY(set_xattrs(location, entry, std::move(mapped.xattrs)));
    if (has_new_owner || has_new_xattrs || (existing->status.st_mode & ALLPERMS) != entry.mode) {
      TRY(tree_.set_mode(location, entry.path, static_cast<mode_t>(entry.mode)));
    }
  }
  if (file_time_of(existing->status.st_mtim) == entry.mtime) return {};
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {entry.mtime.seconds, entry.mtime.nanoseconds}}};
  if (::utimensat(location.directory, location.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0)
    return {};
  return tree_.failed("cannot set the time of", entry.path);
}

Result<bool> MetadataWriter::set_owner(const ExistingEntry& existing, const Entry& entry,
                                       OwnerMapper::Ids ids) {
  if (ids == OwnerMapper::Ids{existing.status.st_uid, existing.status.st_gid}) return false;
  const NameInDir& location = existing.location;
  if (::fchownat(location.directory, location.name.c_str(), ids.uid, ids.gid, AT_SYMLINK_NOFOLLOW) == 0)
    return true;
  const int number = errno;
  TRY(owners_.leave_out(entry, cannot_hold(number, "owner", display_path(tree_.top(), entry.path)).value()));
  return false;
}

Result<bool> MetadataWriter::set_xattrs(const NameInDir& location, const Entry& entry, Xattrs xattrs) {
  if (read_xattrs(location.as_path()) == xattrs) return false;
  TRY(tree_.set_mode(location, entry.path, entry.kind == Kind::directory ? private_directory : private_file));
  tl::expected<void, int> replaced = replace_xattrs(location.as_path(), xattrs);
  if (!replaced && means_unsupported(replaced.error()) &&
      std::erase_if(xattrs, [](const auto& each) { return grants_access(each.first); }) > 0) {
    TRY(owners_.leave_out(
        entry,
        cannot_hold(replaced.error(), "ACL or capability", display_path(tree_.top(), entry.path)).value()));
    replaced = replace_xattrs(location.as_path(), xattrs);
  }
  if (replaced) return true;
  return cannot_hold(replaced.error(), "extended attributes", display_path(tree_.top(), entry.path));
}

Status link_to(StagedTree& tree, const Entry& entry, const ExistingEntry& original) {
  const std::optional<NameInDir> location = TRY(tree.find(entry.path));
  if (!location) return {};
  if (const std::optional<struct stat> there = TRY(tree.inspect(*location, entry.path))) {
    if (inode_of(*there) == inode_of(original.status)) return {};
    TRY(tree.clear(*location, entry.path));
  }
  const NameInDir& from = original.location;
  if (::linkat(from.directory, from.name.c_str(), location->directory, location->name.c_str(), 0) == 0)
    return {};
  return tree.failed("cannot make the hard link", entry.path);
}

Status link_database(StagedTree& tree, const Entry& entry, const Path& file) {
  ExistingEntry staged{.location = {AT_FDCWD, file}};
  if (::lstat(file.c_str(), &staged.status) != 0)
    return os_error(errno, "cannot inspect", display_path(file, ""));
  return link_to(tree, entry, staged);
}

}  // namespace

TreeAssembler::TreeAssembler(Context& context, StagedTree tree, Path file_list, OwnerMapper owners,
                             TouchedPaths touched)
    : context_(&context),
      tree_(std::move(tree)),
      file_list_(std::move(file_list)),
      owners_(std::move(owners)),
      touched_(std::move(touched)) {}

Result<TreeAssembler> TreeAssembler::plan(Context& context, const Path& top, const Path& file_list,
                                          const std::vector<DatabaseFile>& databases, OwnerMapper owners,
                                          TouchedPaths touched, const std::optional<OwnerNames>& linkless) {
  TreeAssembler assembler(context, TRY(StagedTree::open(top)), file_list, std::move(owners),
                          std::move(touched));
  for (const DatabaseFile& database : databases) {
    assembler.databases_[database.path] = database.file;
    assembler.touched_.add(database.path.native());
  }
  if (linkless && !assembler.touched_.is_everything()) {
    TRY(assembler.gather_touched(*linkless));
    if (!assembler.has_links_) return assembler;
  }
  for (bool again = true; again;) again = TRY(assembler.gather());
  return assembler;
}

Status TreeAssembler::gather_touched(const OwnerNames& names) {
  TRY(owners_.look_up(names));
  std::vector<std::string_view> paths(touched_.paths().begin(), touched_.paths().end());
  std::ranges::sort(paths, comes_before);
  FileListReader file_list = TRY(open_file_list());
  for (const std::string_view path : paths) {
    TRY(file_list.skip_to(path));
    if (!file_list.current() || file_list.current()->entry.path != path) continue;
    const Entry& entry = touched_entries_.emplace_back(file_list.current()->entry);
    has_links_ = has_links_ || entry.kind == Kind::link;
    if (entry.kind != Kind::link) TRY(owners_.of(entry, tree_.top()));
  }
  return {};
}

// Collects the touched entries. If one name of an inode is touched, all its names are. Returns true if that
// added paths, in which case another pass is needed for those that came earlier in the list.
Result<bool> TreeAssembler::gather() {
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

Result<FileListReader> TreeAssembler::open_file_list() const {
  std::optional<FileListReader> file_list = TRY(FileListReader::open(file_list_));
  if (!file_list)
    return failure(Code::corrupt, "{} is missing or damaged; the files must be staged anew", file_list_);
  return std::move(*file_list);
}

Status TreeAssembler::for_each_listed(const Use& use) const {
  FileListReader file_list = TRY(open_file_list());
  while (file_list.current()) {
    TRY(context_->check_not_cancelled());
    TRY(use(file_list.current()->entry));
    TRY(file_list.next());
  }
  return {};
}

Status TreeAssembler::for_each_touched(const Use& use) const {
  if (touched_.is_everything()) return for_each_listed(use);
  for (const Entry& entry : touched_entries_) {
    TRY(context_->check_not_cancelled());
    TRY(use(entry));
  }
  return {};
}

Status TreeAssembler::link_databases() {
  std::map<std::string, Path> unplaced = databases_;
  if (unplaced.empty()) return {};
  TRY(for_each_touched([&](const Entry& entry) -> Status {
    if (entry.kind != Kind::database) return {};
    const auto staged = unplaced.extract(entry.path);
    return staged ? link_database(tree_, entry, staged.mapped()) : Status();
  }));
  if (unplaced.empty()) return {};
  return failure(Code::corrupt, "the rounds of files have no place for the database {}",
                 display_path(unplaced.begin()->first, ""));
}

Status TreeAssembler::link_names() {
  StagedTree originals = TRY(StagedTree::open(tree_.top()));
  return for_each_touched([&](const Entry& entry) -> Status {
    if (entry.kind != Kind::link) return {};
    const std::optional<ExistingEntry> original = TRY(originals.find_existing(entry.target));
    return original && !S_ISDIR(original->status.st_mode) ? link_to(tree_, entry, *original) : Status();
  });
}

Status TreeAssembler::run() {
  TRY(link_databases());
  TRY(link_names());
  TRY(context_->fault_point("archive.linked"));
  MetadataWriter metadata(tree_, owners_);
  TRY(for_each_touched([&](const Entry& entry) { return metadata.take(entry); }));
  TRY(metadata.finish());
  return tree_.sync(touched_);
}

}  // namespace rehome::archiving
