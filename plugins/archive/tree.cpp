#include "plugins/archive/tree.h"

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

}  // namespace

Result<Tree> Tree::open(const Path& top) {
  File outside = TRY(File::open(std::filesystem::absolute(top).parent_path(), O_RDONLY | O_DIRECTORY));
  return Tree(top, std::move(outside));
}

Failure Tree::failed(std::string_view action, std::string_view path) const {
  const int number = errno;
  return os_error(number, action, shown(top_, path));
}

Result<std::optional<Place>> Tree::reach(std::string_view path, bool create) {
  const std::string_view parent = parent_part(path);
  if (path.empty() || parent != parent_path_) parent_ = Fd();
  if (path.empty()) return Place{outside_.fd(), top_.filename()};
  if (!parent_) {
    const std::string way =
        parent.empty() ? top_.filename().native() : child_path(top_.filename().native(), parent);
    Fd directory;
    for (const std::string_view name : split(way, '/')) {
      Fd next = open_directory(directory ? directory.get() : outside_.fd(), std::string(name), create);
      if (!next && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return std::nullopt;
      if (!next) return failed("cannot open", parent);
      directory = std::move(next);
    }
    parent_ = std::move(directory);
    parent_path_ = parent;
  }
  return Place{parent_.get(), std::string(name_part(path))};
}

Result<Place> Tree::make_way(std::string_view path) {
  std::optional<Place> place = TRY(reach(path, true));
  if (!place)
    return failure(Code::corrupt, "the way to {} leads through a symlink or a file", shown(top_, path));
  return std::move(*place);
}

Result<std::optional<Place>> Tree::find(std::string_view path) { return reach(path, false); }

Result<std::optional<struct stat>> Tree::inspect(const Place& place, std::string_view path) const {
  struct stat status {};
  if (::fstatat(place.directory, place.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  if (errno == ENOENT) return std::nullopt;
  return failed("cannot inspect", path);
}

Status Tree::clear(const Place& place, std::string_view path) const {
  if (::unlinkat(place.directory, place.name.c_str(), 0) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return failed("cannot remove", path);
  std::error_code error;
  std::filesystem::remove_all(place.as_path(), error);
  return error ? os_error(error.value(), "cannot remove", shown(top_, path)) : Status();
}

Status Tree::sync() const { return ::syncfs(outside_.fd()) == 0 ? Status() : failed("cannot sync", ""); }

}  // namespace rehome::archiving
