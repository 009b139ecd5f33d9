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

Result<Tree> Tree::open(const Path& top) {
  File outside = TRY(File::open(std::filesystem::absolute(top).parent_path(), O_RDONLY | O_DIRECTORY));
  return Tree(top, std::move(outside));
}

Failure Tree::failed(std::string_view action, std::string_view path) const {
  const int number = errno;
  return os_error(number, action, shown(top_, path));
}

Result<std::optional<Place>> Tree::reach(std::string_view path, Way way) {
  const std::string_view parent = parent_part(path);
  if (path.empty() || parent != parent_path_) parent_ = Fd();
  if (path.empty()) return Place{outside_.fd(), top_.filename()};
  if (!parent_) {
    const std::string names =
        parent.empty() ? top_.filename().native() : child_path(top_.filename().native(), parent);
    Fd directory;
    for (const std::string_view name : split(names, '/')) {
      Fd next =
          open_directory(directory ? directory.get() : outside_.fd(), std::string(name), way == Way::made);
      if (!next && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return std::nullopt;
      if (!next) return failed("cannot open", parent);
      if (way != Way::as_it_is && !unlock(next)) return failed("cannot set the mode of", parent);
      directory = std::move(next);
    }
    parent_ = std::move(directory);
    parent_path_ = parent;
  }
  return Place{parent_.get(), std::string(name_part(path))};
}

Result<Place> Tree::make_way(std::string_view path) {
  std::optional<Place> place = TRY(reach(path, Way::made));
  if (!place)
    return failure(Code::corrupt, "the way to {} leads through a symlink or a file", shown(top_, path));
  return std::move(*place);
}

Result<std::optional<Place>> Tree::find(std::string_view path) { return reach(path, Way::unlocked); }

Result<std::optional<Present>> Tree::find_present(std::string_view path) {
  const std::optional<Place> place = TRY(find(path));
  if (!place) return std::nullopt;
  const std::optional<struct stat> status = TRY(inspect(*place, path));
  if (!status) return std::nullopt;
  return Present{*place, *status};
}

Result<std::optional<struct stat>> Tree::inspect(const Place& place, std::string_view path) const {
  struct stat status {};
  if (::fstatat(place.directory, place.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  if (errno == ENOENT) return std::nullopt;
  return failed("cannot inspect", path);
}

Status Tree::clear(const Place& place, std::string_view path) const {
  if (::unlinkat(place.directory, place.name.c_str(), 0) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return failed("cannot remove", path);
  return remove_durably(place.as_path());
}

Status Tree::set_mode(const Place& place, std::string_view path, mode_t mode) const {
  if (::fchmodat(place.directory, place.name.c_str(), mode, AT_SYMLINK_NOFOLLOW) == 0) return {};
  return failed("cannot set the mode of", path);
}

Status Tree::sync(const Touched& touched) {
  // Each fsync may flush the disk's cache, so many of them cost more than one for the file system.
  constexpr size_t few = 128;
  const bool is_done = !touched.is_everything() && touched.paths().size() <= few && TRY(sync_each(touched));
  parent_ = Fd();  // It may still be locked.
  return is_done ? Status() : outside_.sync_file_system();
}

// False if one cannot be opened, as a symlink or a file that shuts its owner out cannot.
Result<bool> Tree::sync_each(const Touched& touched) {
  std::vector<File> files;
  for (const std::string& path : touched.paths()) {
    const Result<std::optional<Place>> place = reach(path, Way::as_it_is);
    if (!place) return false;
    if (!*place) continue;
    Fd fd(::openat((*place)->directory, (*place)->name.c_str(),
                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!fd && errno == ENOENT) continue;
    if (!fd) return false;
    // With all the writing begun, one commit of the file system's journal serves them all.
    ::sync_file_range(fd.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    files.emplace_back(std::move(fd), shown(top_, path));
  }
  for (const File& file : files) TRY(file.sync());
  return true;
}

Status Builder::remove(const std::string& path) {
  const Place place = TRY(tree_.make_way(path));
  return tree_.clear(place, path);
}

Status Builder::put(const Entry& entry) {
  // Even the smallest file takes a block.
  constexpr int64_t usual_block = 4096;
  TRY(reserve_.admit(usual_block));
  const Place place = TRY(tree_.make_way(entry.path));
  if (const std::optional<struct stat> there = TRY(tree_.inspect(place, entry.path))) {
    if (entry.kind == Kind::directory && S_ISDIR(there->st_mode)) return {};
    TRY(tree_.clear(place, entry.path));
  }
  if (entry.kind == Kind::file) return open_file(place, entry);
  int made = 0;
  if (entry.kind == Kind::directory) made = ::mkdirat(place.directory, place.name.c_str(), private_directory);
  if (entry.kind == Kind::symlink)
    made = ::symlinkat(entry.target.c_str(), place.directory, place.name.c_str());
  return made == 0 ? Status() : tree_.failed("cannot create", entry.path);
}

Status Builder::patch(const Entry& entry) {
  const Place place = TRY(tree_.make_way(entry.path));
  const std::optional<struct stat> there = TRY(tree_.inspect(place, entry.path));
  // If it is not the file that an earlier round left, the tree's digest will say so.
  if (there && !S_ISREG(there->st_mode)) TRY(tree_.clear(place, entry.path));
  // The writes show under its other names. The round replaces those that no longer share it.
  if (there && S_ISREG(there->st_mode)) TRY(tree_.set_mode(place, entry.path, private_file));
  return open_file(place, entry);
}

Status Builder::open_file(const Place& place, const Entry& entry) {
  Fd fd(::openat(place.directory, place.name.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                 private_file));
  if (!fd) return tree_.failed("cannot create", entry.path);
  // Only a hint, after which the sync of a later file serves this one too.
  if (latest_.fd() >= 0) ::sync_file_range(latest_.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
  latest_ = File(std::move(fd), shown(tree_.top(), entry.path));
  return latest_.resize(entry.size);
}

Status Builder::write(int64_t offset, std::string_view bytes) {
  TRY(reserve_.admit(std::ssize(bytes)));
  return trickle_.write_at(latest_, offset, bytes);
}

Status Builder::punch(const Extent& hole) {
  if (::fallocate(latest_.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole.offset, hole.length) == 0)
    return {};
  if (errno != EOPNOTSUPP) return os_error(errno, "cannot write", latest_.path().native());
  return write(hole.offset, std::string(static_cast<size_t>(hole.length), '\0'));
}

}  // namespace rehome::archiving
