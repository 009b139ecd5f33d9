#include "plugins/stores/store-dir/incoming.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <ctime>

#include "plugins/stores/store-dir/versions.h"
#include "sdk/cpp/base/digest.h"

namespace rehome::store_dir {
namespace {

// A live writer that stalls for this long loses its temporary file, and fails with nothing changed.
constexpr time_t abandoned_after_seconds = time_t{30} * 60;

// The mode bits that are inherited from the root. The sticky bit is not, because it would keep one user from
// replacing another's object.
constexpr mode_t folder_bits = S_ISGID | 0777U;
constexpr mode_t file_bits = 0666;

// Gives the file the root's owner, group and mode, as far as allowed. Only root can change the owner, and
// other users can choose only a group of their own.
Status inherit(const File& file, const struct stat& root, mode_t bits) {
  const struct stat own = TRY(file.status());
  if (own.st_uid != root.st_uid || own.st_gid != root.st_gid) {
    [[maybe_unused]] const bool given = ::fchown(file.fd(), root.st_uid, root.st_gid) == 0 ||
                                        ::fchown(file.fd(), static_cast<uid_t>(-1), root.st_gid) == 0;
  }
  if ((own.st_mode & ALLPERMS) != (root.st_mode & bits) && ::fchmod(file.fd(), root.st_mode & bits) != 0) {
    return store_io_error("cannot set the mode of", file.path());
  }
  return {};
}

// Creates a folder in `scratch`, and renames it into `parent`. It is not an error if the folder exists.
Status place_folder(const File& scratch, const File& parent, const std::string& name,
                    const struct stat& root) {
  const Path path = parent.path() / name;
  const std::string temporary = "." + random_hex(12);
  if (::mkdirat(scratch.fd(), temporary.c_str(), private_directory) != 0) {
    return store_io_error("cannot create", path);
  }
  const auto finish = [&]() -> Status {
    const std::optional<File> folder = TRY(open_folder(scratch, temporary));
    if (!folder) return store_io_error("cannot create", path);
    TRY(inherit(*folder, root, folder_bits));
    int moved = ::renameat2(scratch.fd(), temporary.c_str(), parent.fd(), name.c_str(), RENAME_NOREPLACE);
    // NFS does not support the flag. Without it, at worst an empty folder is replaced, which a removal could
    // have deleted anyway.
    if (moved != 0 && errno == EINVAL) {
      moved = ::renameat(scratch.fd(), temporary.c_str(), parent.fd(), name.c_str());
    }
    if (moved == 0 || errno == EEXIST || errno == ENOTEMPTY || errno == ENOENT) return {};
    return store_io_error("cannot create", path);
  };
  Status finished = finish();
  ::unlinkat(scratch.fd(), temporary.c_str(), AT_REMOVEDIR);
  return finished;
}

Status copy_into(const File& file, const Streams& input, const Context& context) {
  if (!input.read) return {};
  std::string buffer(transfer_size, '\0');
  int64_t size = 0;
  while (const size_t count = TRY(input.read(buffer))) {
    TRY(file.write_at(size, {buffer.data(), count}));
    size += static_cast<int64_t>(count);
    TRY(context.check_not_cancelled());
  }
  return {};
}

}  // namespace

Result<IncomingFolder> IncomingFolder::open(const File& root) {
  const struct stat status = TRY(root.status());
  std::optional<File> folder = TRY(open_folder(root, incoming_name));
  if (!folder) {
    TRY(place_folder(root, root, incoming_name, status));
    folder = TRY(open_folder(root, incoming_name));
  }
  if (!folder)
    return waiting(Code::unavailable, "{} is not a folder; remove it", root.path() / incoming_name);
  return IncomingFolder(std::move(*folder), status);
}

IncomingFolder::~IncomingFolder() {
  if (folder_.fd() < 0 || received_.empty() || is_published_) return;
  // If the temporary name is gone, a rename that reported an error did happen, and the second link must stay.
  if (::unlinkat(folder_.fd(), received_.c_str(), 0) == 0) ::unlinkat(folder_.fd(), second_link().c_str(), 0);
}

Result<File> IncomingFolder::receive(const Streams& input, const Context& context) {
  const std::string name = random_hex(12);
  Fd fd(::openat(folder_.fd(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, private_file));
  if (!fd) return store_io_error("cannot create a file in", folder_.path());
  received_ = name;
  // Errors name the folder, so that a full disk gives the same reason each time.
  File file(std::move(fd), folder_.path());
  TRY(copy_into(file, input, context));
  sign_mtime(file);
  TRY(inherit(file, root_, file_bits));
  TRY(file.sync());
  return file;
}

Result<bool> IncomingFolder::publish(const File& folder, const std::string& name) {
  const Path path = folder.path() / name;
  // If the file system has no hard links, readers can go only by the writer's lock.
  [[maybe_unused]] const int linked =
      ::linkat(folder_.fd(), received_.c_str(), folder_.fd(), second_link().c_str(), 0);
  is_published_ = ::renameat(folder_.fd(), received_.c_str(), folder.fd(), name.c_str()) == 0;
  if (is_published_) return true;
  if (errno == EISDIR) {
    // A folder has the object's name. A killed writer may have left it empty, so try to remove it.
    if (::unlinkat(folder.fd(), name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return false;
    return failure(Code::invalid, "{} is a folder of other objects", path);
  }
  if (errno == ENOENT && ::faccessat(folder_.fd(), received_.c_str(), F_OK, 0) == 0) return false;
  // Over a network, a rename that reports an error may have happened.
  Failure failed = store_io_error("cannot replace", path);
  failed.value().outcome = Outcome::unknown;
  return failed;
}

void IncomingFolder::confirm() const { ::unlinkat(folder_.fd(), second_link().c_str(), 0); }

Status IncomingFolder::publish_unless_present(const File& folder, const std::string& name) {
  const char* from = received_.c_str();
  int placed = ::renameat2(folder_.fd(), from, folder.fd(), name.c_str(), RENAME_NOREPLACE);
  if (placed != 0 && errno == EINVAL) placed = ::linkat(folder_.fd(), from, folder.fd(), name.c_str(), 0);
  if (placed != 0 && errno != EEXIST) return store_io_error("cannot create", folder.path() / name);
  return folder.sync();
}

Status IncomingFolder::make_folder(const File& parent, const std::string& name) const {
  return place_folder(folder_, parent, name, root_);
}

void IncomingFolder::sweep() const {
  const time_t now = std::time(nullptr);
  for (const std::string& name : names_in(folder_).value_or(std::vector<std::string>())) {
    struct stat found {};
    if (::fstatat(folder_.fd(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (now - found.st_mtime < abandoned_after_seconds) continue;
    ::unlinkat(folder_.fd(), name.c_str(), S_ISDIR(found.st_mode) ? AT_REMOVEDIR : 0);
  }
}

}  // namespace rehome::store_dir
