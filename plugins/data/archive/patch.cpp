// archive.patch: applies a returned round to the source's own directory, in place.
#include <unistd.h>

#include "plugins/data/archive/entry_reader.h"
#include "plugins/data/archive/file_segment.h"
#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/owners.h"
#include "plugins/lib/files/directory_editor.h"

namespace rehome::archiving {
namespace {

std::set<std::string> databases_of(const Round& round) {
  std::set<std::string> paths;
  for (const Database& database : round.databases) paths.insert(database.path);
  return paths;
}

void add_parents(std::string_view path, std::set<std::string>& parents) {
  while (!(path = parent_part(path)).empty()) parents.emplace(path);
}

// An entry whose kind does not change is updated in place. It so keeps its inode, its owner, and everything
// that a round does not carry, such as security labels.
class Patcher final : public ChangeSink {
 public:
  Patcher(const PatchRequest& request, DirectoryEditor& editor, OwnerMapper owners)
      : request_(request),
        editor_(editor),
        owners_(std::move(owners)),
        old_databases_(databases_of(request.base)) {}

  Status remove(const std::string& path) override {
    TRY(end_file());
    if (old_databases_.contains(path)) TRY(park_sidecars(path));
    const std::optional<struct stat> there = TRY(editor_.status_of(path));
    if (there && S_ISDIR(there->st_mode) && request_.keeps_excluded && !request_.selection.exclude.empty()) {
      removed_directories_.insert(path);
      return {};
    }
    return there ? editor_.vacate(path) : Status();
  }

  Status put(const Entry& entry) override {
    TRY(end_file());
    if (!request_.round.base) listed_.insert(entry.path);
    const bool was_database = old_databases_.contains(entry.path);
    if (was_database && entry.kind != Kind::database) TRY(park_sidecars(entry.path));
    if (entry.kind == Kind::link) {
      links_.emplace_back(entry.path, entry.target);
      return {};
    }
    const std::optional<struct stat> there = TRY(editor_.status_of(entry.path));
    const bool stays = there && TRY(can_stay(entry, *there, was_database));
    const FileAttributes attributes = TRY(attributes_for(entry, there.has_value()));
    if (!stays) TRY(make(entry));
    if (entry.kind == Kind::file) TRY(begin_file(entry, stays));
    return editor_.set_attributes(entry.path, attributes);
  }

  Status patch(const Entry& entry) override {
    TRY(end_file());
    const std::optional<struct stat> there = TRY(editor_.status_of(entry.path));
    if (!there || !S_ISREG(there->st_mode))
      return failure(Code::corrupt, "this box's own copy lacks {}", display_path(request_.dir, entry.path));
    TRY(begin_file(entry, false));
    return editor_.set_attributes(entry.path, TRY(attributes_for(entry, true)));
  }

  Status write(int64_t offset, std::string_view bytes) override {
    TRY(clear_until(offset));
    if (overwritten_until_) overwritten_until_ = std::max(*overwritten_until_, offset + std::ssize(bytes));
    return editor_.write(file_.path, offset, bytes);
  }

  Status punch(const Extent& hole) override { return editor_.clear(file_.path, hole.offset, hole.length); }

  Result<PatchedFiles> finish(const Context& context) {
    TRY(end_file());
    TRY(editor_.flush());
    for (const auto& [path, original] : links_) TRY(link(path, original));
    TRY(editor_.flush());
    if (!request_.round.base) TRY(remove_unlisted(context));
    PatchedFiles patched{TRY(remove_all_but_excluded(context))};
    TRY(editor_.finish());
    return patched;
  }

 private:
  // Flushes at once, since the round may bring ordinary files with the sidecars' names.
  Status park_sidecars(const std::string& database) {
    TRY(editor_.vacate_sidecars(database));
    return editor_.flush();
  }

  // A file with several hard links is replaced, since in the round its names may no longer share it.
  Result<bool> can_stay(const Entry& entry, const struct stat& there, bool was_database) const {
    if (entry.kind == Kind::directory) return S_ISDIR(there.st_mode);
    if (entry.kind == Kind::symlink) {
      return S_ISLNK(there.st_mode) && there.st_nlink == 1 &&
             TRY(editor_.symlink_text(entry.path)) == entry.target;
    }
    return S_ISREG(there.st_mode) && (there.st_nlink == 1 || (was_database && entry.kind == Kind::database));
  }

  Status make(const Entry& entry) {
    if (entry.kind == Kind::directory) return editor_.make_directory(entry.path);
    return entry.kind == Kind::symlink ? editor_.make_symlink(entry.path, entry.target)
                                       : editor_.make_file(entry.path);
  }

  // A path keeps the owner that it had here. A new one gets its directory's owner in place of root, and of a
  // user that only the target has.
  Result<FileAttributes> attributes_for(const Entry& entry, bool was_there) {
    const OwnerMapper::Mapped mapped = TRY(owners_.of(entry, request_.dir));
    FileAttributes attributes{entry.mode,          mapped.ids.uid,          mapped.ids.gid,
                              entry.mtime.seconds, entry.mtime.nanoseconds, mapped.xattrs};
    const bool is_root = ::geteuid() == 0;
    const bool is_privileged = entry.kind != Kind::directory && (entry.mode & (S_ISUID | S_ISGID)) != 0;
    if (mapped.xattrs.size() != entry.xattrs.size()) {
      return failure(Code::invalid,
                     "this box lacks a user or a group that the ACL of {} names; create it here",
                     display_path(request_.dir, entry.path));
    }
    const bool is_unknown_user = !entry.user.name.empty() && !TRY(users_.id_of(entry.user.name));
    const bool inherits = is_root && request_.user.empty() && (mapped.ids.uid == 0 || is_unknown_user);
    if (!was_there && !inherits) return attributes;
    const FileAttributes old =
        TRY(editor_.attributes_of(was_there ? entry.path : std::string(parent_part(entry.path))));
    if (was_there && entry.kind != Kind::symlink && !request_.round.carries_acls) {
      for (const auto& each : old.xattrs) {
        if (is_acl_xattr(each.first)) attributes.xattrs.insert(each);
      }
    }
    // A program must not come to run as root because its path was root's here.
    if (is_privileged && is_root && (old.uid == 0 || old.gid == 0)) return attributes;
    attributes.uid = old.uid;
    attributes.gid = old.gid;
    return attributes;
  }

  // A file from put() is a hole wherever the round does not write. If it reuses an existing file, which
  // `is_overwritten` says, those ranges must be cleared.
  Status begin_file(const Entry& entry, bool is_overwritten) {
    file_ = entry;
    if (is_overwritten) overwritten_until_ = 0;
    return editor_.resize(entry.path, entry.size);
  }

  Status clear_until(int64_t offset) {
    if (!overwritten_until_ || *overwritten_until_ >= offset) return {};
    return editor_.clear(file_.path, *overwritten_until_, offset - *overwritten_until_);
  }

  Status end_file() {
    TRY(clear_until(file_.size));
    overwritten_until_.reset();
    return {};
  }

  Status link(const std::string& path, const std::string& original) {
    const std::optional<struct stat> there = TRY(editor_.status_of(path));
    const std::optional<struct stat> shared = TRY(editor_.status_of(original));
    if (!shared || (there && inode_of(*there) == inode_of(*shared))) return {};
    return editor_.make_link(path, original);
  }

  // A round with no base lists everything that is to stay, so all else is removed.
  Status remove_unlisted(const Context& context) {
    std::vector<std::string> unlisted;
    const WalkScope scope{request_.dir, request_.selection.exclude, databases_of(request_.round)};
    TRY(walk(context, scope, [&](const WalkEntry& found) -> Status {
      const bool goes_with_parent = !unlisted.empty() && is_below(found.path, unlisted.back());
      if (!found.stays_behind() && !listed_.contains(found.path) && !goes_with_parent)
        unlisted.push_back(found.path);
      return {};
    }));
    for (const std::string& path : unlisted) TRY(remove(path));
    return {};
  }

  // Returns the removed directories and their contents, in walk order. An excluded path is not listed, but
  // the directories above it are added to `holders`.
  Result<std::vector<std::string>> list_removed(const Context& context,
                                                std::set<std::string>& holders) const {
    std::set<std::string> on_the_way;
    for (const std::string& directory : removed_directories_) add_parents(directory, on_the_way);
    const auto is_removed = [&](std::string_view path) {
      while (!path.empty() && !removed_directories_.contains(std::string(path))) path = parent_part(path);
      return !path.empty();
    };
    std::vector<std::string> paths;
    TRY(walk(
        context, {request_.dir, request_.selection.exclude},
        [&](const WalkEntry& found) {
          if (found.type == EntryType::excluded) {
            add_parents(found.path, holders);
          } else if (is_removed(found.path)) {
            paths.push_back(found.path);
          }
          return Status();
        },
        [&](const WalkEntry& directory, std::string_view name) {
          const std::string path = child_path(directory.path, name);
          return !on_the_way.contains(path) && !is_removed(path);
        }));
    return paths;
  }

  // The target never had the excluded paths, so they stay even if it removed their directory. Returns the
  // directories that are kept for that reason.
  Result<std::vector<Path>> remove_all_but_excluded(const Context& context) {
    std::vector<Path> kept;
    if (removed_directories_.empty()) return kept;
    std::set<std::string> holders;
    for (const std::string& path : TRY(list_removed(context, holders))) {
      const bool is_outermost = removed_directories_.contains(path);
      if (holders.contains(path)) {
        if (is_outermost) kept.emplace_back(path);
      } else if (is_outermost || holders.contains(std::string(parent_part(path)))) {
        TRY(editor_.vacate(path));
      }
    }
    return kept;
  }

  const PatchRequest& request_;
  DirectoryEditor& editor_;
  OwnerMapper owners_;
  AccountCache users_{AccountCache::Table::users};
  std::set<std::string> old_databases_;
  std::set<std::string> listed_;
  std::set<std::string> removed_directories_;  // Those that may hold excluded paths. They are parked last.
  // Each hard link and its original. Links are made last, since a database may come after its other names.
  std::vector<std::pair<std::string, std::string>> links_;
  Entry file_;
  std::optional<int64_t> overwritten_until_;
};

}  // namespace

Result<PatchedFiles> patch(Call& call, const PatchRequest& request) {
  const Key key = TRY(Key::load(call.box().key_file));
  DirectoryEditor editor = TRY(DirectoryEditor::open(call, request.dir, request.replaced));
  Patcher patcher(request, editor, TRY(OwnerMapper::for_user(request.user, true)));
  TRY(receive_changes(call, key, request.store, request.host, request.round, patcher));
  return patcher.finish(call);
}

}  // namespace rehome::archiving
