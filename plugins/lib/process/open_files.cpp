#include "plugins/lib/process/open_files.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>

#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/patterns.h"

namespace rehome {
namespace {

ino_t mount_namespace_of(const Path& proc) {
  struct stat found {};
  return ::stat((proc / "ns/mnt").c_str(), &found) == 0 ? found.st_ino : 0;
}

std::optional<struct stat> regular_file(const Path& path) {
  struct stat found {};
  if (::stat(path.c_str(), &found) != 0 || !S_ISREG(found.st_mode) || found.st_nlink == 0)
    return std::nullopt;
  return found;
}

// Returns nothing if the file cannot be read.
std::optional<bool> is_database(const Path& path) {
  // The size check also skips the files of /proc, some of which lose whatever is read from them.
  const std::optional<struct stat> found = regular_file(path);
  if (!found || found->st_size < std::ssize(sqlite_header)) return false;
  const Result<bool> answer = File::open(path, O_RDONLY | O_NONBLOCK).and_then([&](const File& file) {
    return is_sqlite_database(file, AT_FDCWD, path);
  });
  return answer ? std::optional(*answer) : std::nullopt;
}

bool may_belong_to_database(std::string_view path) {
  for (const std::string_view suffix : {std::string_view(), wal_suffix, shm_suffix, journal_suffix}) {
    if (!path.ends_with(suffix)) continue;
    if (is_database(path.substr(0, path.size() - suffix.size())).value_or(true)) return true;
  }
  return false;
}

// Checks whether one process uses the files of an instance that a move would carry.
class DirectoryUseCheck {
 public:
  DirectoryUseCheck(const InstanceDirMatcher& directory, const Patterns& excluded, const Process& process)
      : directory_(directory), excluded_(excluded), process_(process), root_(directory.root_of(process)) {}

  Result<bool> is_used() const { return TRY(by_descriptor()) || TRY(by_mapping()); }

 private:
  // Returns this process's name for the file, or an empty string if a move would not carry it.
  std::string local_path_of(const std::string& path) const {
    const std::optional<std::string> inside = directory_.below(path, root_);
    return inside && !excluded_.covers(*inside) ? directory_.path_of(*inside) : "";
  }

  Result<bool> by_descriptor() const {
    const auto descriptors = TRY(descriptors_of(process_));
    if (!descriptors) return false;
    for (const Descriptor& descriptor : *descriptors) {
      const std::string path = local_path_of(descriptor.target);
      if (path.empty() || !regular_file(link_of(process_, descriptor))) continue;
      if (TRY(is_open_for_writing(process_, descriptor)) || may_belong_to_database(path)) return true;
    }
    return false;
  }

  // A line is "START-END rw-s OFFSET DEVICE INODE PATH". The path of a deleted file leads nowhere.
  Result<bool> by_mapping() const {
    const std::string maps = TRY(read_proc_file(process_.proc / "maps")).value_or("");
    for (const std::string_view line : split(maps, '\n')) {
      const size_t slash = line.find('/');
      if (slash == std::string_view::npos) continue;
      const std::string_view access = line.substr(line.find(' ') + 1, 4);
      if (!access.ends_with('s')) continue;
      const std::string path = local_path_of(replace_all(std::string(line.substr(slash)), "\\012", "\n"));
      if (!path.empty() && regular_file(path) && (access[1] == 'w' || may_belong_to_database(path)))
        return true;
    }
    return false;
  }

  const InstanceDirMatcher& directory_;
  const Patterns& excluded_;
  const Process& process_;
  std::string root_;
};

// A forked child counts as this process until it calls exec, because it has copies of the descriptors.
bool is_this_process(const Process& process) {
  return process.id.pid == ::getpid() || (process.parent == ::getpid() && !process.has_executed);
}

}  // namespace

InstanceDirMatcher::InstanceDirMatcher(const Path& real, const std::optional<struct stat>& status)
    : prefix_((real / "").native()), status_(status), own_mounts_(mount_namespace_of("/proc/self")) {}

Result<InstanceDirMatcher> InstanceDirMatcher::at(const Path& directory) {
  std::error_code error;
  const Path real = std::filesystem::weakly_canonical(directory, error);
  if (error) return os_error(error.value(), "cannot resolve", directory.native());
  return InstanceDirMatcher(real, inspect(real).value_or(std::nullopt));
}

std::string InstanceDirMatcher::root_of(const Process& process) const {
  const ino_t theirs = mount_namespace_of(process.proc);
  return theirs != 0 && theirs != own_mounts_ ? (process.proc / "root").native() : "";
}

std::optional<std::string> InstanceDirMatcher::below(const std::string& path, const std::string& root) const {
  size_t start = path.starts_with(prefix_) ? prefix_.size() : 0;
  if (start == 0 && !root.empty()) start = end_of_mount_in(path, root);
  if (start == 0 || is_reserved(path.substr(start))) return std::nullopt;
  return path.substr(start);
}

// Looks for an ancestor of `path` that has the directory's inode. Returns the length of that prefix, or 0.
size_t InstanceDirMatcher::end_of_mount_in(const std::string& path, const std::string& root) const {
  if (!status_ || !path.starts_with('/')) return 0;
  for (size_t slash = path.rfind('/');; slash = path.rfind('/', slash - 1)) {
    // AT_STATX_DONT_SYNC avoids blocking on a network file system that another program uses.
    struct statx found {};
    const std::string folder = root + path.substr(0, slash + 1);
    if (::statx(AT_FDCWD, folder.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &found) != 0 ||
        makedev(found.stx_dev_major, found.stx_dev_minor) != status_->st_dev)
      break;
    if (found.stx_ino == status_->st_ino) return slash + 1;
    if (slash == 0) break;
  }
  return 0;
}

Path link_of(const Process& process, const Descriptor& descriptor) {
  return process.proc / "fd" / std::to_string(descriptor.number);
}

Result<bool> is_open_for_writing(const Process& process, const Descriptor& descriptor) {
  constexpr std::string_view label = "flags:";
  const std::string info =
      TRY(read_proc_file(process.proc / text("fdinfo/{}", descriptor.number))).value_or("");
  for (const std::string_view line : split(info, '\n')) {
    if (!line.starts_with(label)) continue;
    const std::string_view octal = trim(line.substr(label.size()));
    int flags = O_RDWR;
    std::from_chars(octal.begin(), octal.end(), flags, 8);
    return (flags & O_ACCMODE) != O_RDONLY;
  }
  return false;
}

Result<std::optional<std::vector<Descriptor>>> descriptors_of(const Process& process) {
  const auto numbers = TRY(list_proc_numbers(process.proc / "fd"));
  if (!numbers) return std::nullopt;
  std::vector<Descriptor> descriptors;
  std::array<char, PATH_MAX> target{};
  for (const int64_t number : *numbers) {
    const ssize_t size =
        ::readlink(text("{}/fd/{}", process.proc, number).c_str(), target.data(), target.size());
    if (size < 0 && (errno == EACCES || errno == EPERM)) return std::nullopt;
    if (size > 0) descriptors.push_back({number, std::string(target.data(), static_cast<size_t>(size))});
  }
  return descriptors;
}

Result<std::vector<Process>> find_strays(const std::vector<Process>& suspects, const Path& directory,
                                         const Selection& selection) {
  const InstanceDirMatcher data = TRY(InstanceDirMatcher::at(directory));
  return with_own_descriptors([&]() -> Result<std::vector<Process>> {
    const Patterns excluded(selection.exclude);
    std::vector<Process> strays;
    for (const Process& process : suspects) {
      if (!is_this_process(process) && TRY(DirectoryUseCheck(data, excluded, process).is_used()))
        strays.push_back(process);
    }
    return strays;
  });
}

bool looks_like_database(const Path& path) { return is_database(path).value_or(false); }

}  // namespace rehome
