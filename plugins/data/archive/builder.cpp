#include "plugins/data/archive/builder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace rehome::archiving {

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
