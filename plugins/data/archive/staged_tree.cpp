#include "plugins/data/archive/staged_tree.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace rehome::archiving {
namespace {

Fd open_directory(int parent, const std::string& name, bool create) {
  constexpr int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Fd directory(::openat(parent, name.c_str(), flags));
  if (directory || errno != ENOENT || !create) return directory;
  return Fd(::mkdirat(parent, name.c_str(), private_directory) == 0 ? ::openat(parent, name.c_str(), flags)
                                                                    : -1);
}

bool unlock(const Fd& directory) {
  struct stat status {};
  if (::fstat(directory.get(), &status) != 0) return false;
  return (status.st_mode & S_IRWXU) == S_IRWXU ||
         ::chmod(text("/proc/self/fd/{}", directory.get()).c_str(), private_directory) == 0;
}

}  // namespace

Result<StagedTree> StagedTree::open(const Path& top) {
  File outside = TRY(File::open(std::filesystem::absolute(top).parent_path(), O_RDONLY | O_DIRECTORY));
  return StagedTree(top, std::move(outside));
}

Failure StagedTree::failed(std::string_view action, std::string_view path) const {
  const int number = errno;
  return os_error(number, action, display_path(top_, path));
}

Result<std::optional<NameInDir>> StagedTree::reach(std::string_view path, Parents parents) {
  const std::string_view parent = parent_part(path);
  if (path.empty() || parent != parent_path_) parent_ = Fd();
  if (path.empty()) return NameInDir{outside_.fd(), top_.filename()};
  if (!parent_) {
    const std::string names =
        parent.empty() ? top_.filename().native() : child_path(top_.filename().native(), parent);
    Fd directory;
    for (const std::string_view name : split(names, '/')) {
      Fd next = open_directory(directory ? directory.get() : outside_.fd(), std::string(name),
                               parents == Parents::made);
      if (!next && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return std::nullopt;
      if (!next) return failed("cannot open", parent);
      if (parents != Parents::as_they_are && !unlock(next)) return failed("cannot set the mode of", parent);
      directory = std::move(next);
    }
    parent_ = std::move(directory);
    parent_path_ = parent;
  }
  return NameInDir{parent_.get(), std::string(name_part(path))};
}

Result<NameInDir> StagedTree::make_parents(std::string_view path) {
  std::optional<NameInDir> location = TRY(reach(path, Parents::made));
  if (!location)
    return failure(Code::corrupt, "the way to {} leads through a symlink or a file",
                   display_path(top_, path));
  return std::move(*location);
}

Result<std::optional<NameInDir>> StagedTree::find(std::string_view path) {
  return reach(path, Parents::unlocked);
}

Result<std::optional<ExistingEntry>> StagedTree::find_existing(std::string_view path) {
  const std::optional<NameInDir> location = TRY(find(path));
  if (!location) return std::nullopt;
  const std::optional<struct stat> status = TRY(inspect(*location, path));
  if (!status) return std::nullopt;
  return ExistingEntry{*location, *status};
}

Result<std::optional<struct stat>> StagedTree::inspect(const NameInDir& location,
                                                       std::string_view path) const {
  struct stat status {};
  if (::fstatat(location.directory, location.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  if (errno == ENOENT) return std::nullopt;
  return failed("cannot inspect", path);
}

Status StagedTree::clear(const NameInDir& location, std::string_view path) const {
  if (::unlinkat(location.directory, location.name.c_str(), 0) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return failed("cannot remove", path);
  return remove_durably(location.as_path());
}

Status StagedTree::set_mode(const NameInDir& location, std::string_view path, mode_t mode) const {
  if (::fchmodat(location.directory, location.name.c_str(), mode, AT_SYMLINK_NOFOLLOW) == 0) return {};
  return failed("cannot set the mode of", path);
}

Status StagedTree::sync(const TouchedPaths& touched) {
  // Each fsync may flush the disk's cache, so many of them cost more than one for the file system.
  constexpr size_t few = 128;
  const bool is_done = !touched.is_everything() && touched.paths().size() <= few && TRY(sync_each(touched));
  parent_ = Fd();  // It may have been opened without being made writable.
  return is_done ? Status() : outside_.sync_file_system();
}

// Returns false if a path cannot be opened, such as a symlink or a file whose mode locks its owner out.
Result<bool> StagedTree::sync_each(const TouchedPaths& touched) {
  std::vector<File> files;
  for (const std::string& path : touched.paths()) {
    const Result<std::optional<NameInDir>> location = reach(path, Parents::as_they_are);
    if (!location) return false;
    if (!*location) continue;
    Fd fd(::openat((*location)->directory, (*location)->name.c_str(),
                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!fd && errno == ENOENT) continue;
    if (!fd) return false;
    // Start write-back for all files first, so that one commit of the file system's journal covers them all.
    ::sync_file_range(fd.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    files.emplace_back(std::move(fd), display_path(top_, path));
  }
  for (const File& file : files) TRY(file.sync());
  return true;
}

Status TreeBuilder::remove(const std::string& path) {
  const NameInDir location = TRY(tree_.make_parents(path));
  return tree_.clear(location, path);
}

Status TreeBuilder::put(const Entry& entry) {
  // Even the smallest file takes a block.
  constexpr int64_t usual_block = 4096;
  TRY(reserve_.admit(usual_block));
  const NameInDir location = TRY(tree_.make_parents(entry.path));
  if (const std::optional<struct stat> there = TRY(tree_.inspect(location, entry.path))) {
    if (entry.kind == Kind::directory && S_ISDIR(there->st_mode)) return {};
    TRY(tree_.clear(location, entry.path));
  }
  if (entry.kind == Kind::file) return open_file(location, entry);
  int made = 0;
  if (entry.kind == Kind::directory)
    made = ::mkdirat(location.directory, location.name.c_str(), private_directory);
  if (entry.kind == Kind::symlink)
    made = ::symlinkat(entry.target.c_str(), location.directory, location.name.c_str());
  return made == 0 ? Status() : tree_.failed("cannot create", entry.path);
}

Status TreeBuilder::patch(const Entry& entry) {
  const NameInDir location = TRY(tree_.make_parents(entry.path));
  const std::optional<struct stat> there = TRY(tree_.inspect(location, entry.path));
  // If this is not the file that an earlier round left, the tree's digest will detect that.
  if (there && !S_ISREG(there->st_mode)) TRY(tree_.clear(location, entry.path));
  // The writes also show under the file's other hard links. The round replaces those that no longer share it.
  if (there && S_ISREG(there->st_mode)) TRY(tree_.set_mode(location, entry.path, private_file));
  return open_file(location, entry);
}

Status TreeBuilder::open_file(const NameInDir& location, const Entry& entry) {
  Fd fd(::openat(location.directory, location.name.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                 private_file));
  if (!fd) return tree_.failed("cannot create", entry.path);
  // Start write-back of the previous file, so that the sync of a later file covers it too.
  if (latest_.fd() >= 0) ::sync_file_range(latest_.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
  latest_ = File(std::move(fd), display_path(tree_.top(), entry.path));
  return latest_.resize(entry.size);
}

Status TreeBuilder::write(int64_t offset, std::string_view bytes) {
  TRY(reserve_.admit(std::ssize(bytes)));
  return syncing_writer_.write_at(latest_, offset, bytes);
}

Status TreeBuilder::punch(const Extent& hole) {
  if (::fallocate(latest_.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole.offset, hole.length) == 0)
    return {};
  if (errno != EOPNOTSUPP) return os_error(errno, "cannot write", latest_.path().native());
  return write(hole.offset, std::string(static_cast<size_t>(hole.length), '\0'));
}

}  // namespace rehome::archiving
