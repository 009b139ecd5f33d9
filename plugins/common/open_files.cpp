#include "plugins/common/open_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <future>
#include <set>

#include "sdk/model/instance_dir.h"

namespace rehome {
namespace {

constexpr std::string_view sqlite_header{"SQLite format 3\0", 16};

// Closing any descriptor of a file drops the POSIX locks on it that were taken through the same descriptor
// table, and this process may hold SQLite's. So files are opened on a thread with a table of its own.
template <class Work>
auto with_own_descriptors(const Work& work) {
  const auto apart = [&]() -> decltype(work()) {
    if (::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0) {
      return os_error(errno, "cannot inspect open files without", "the close_range call of Linux 5.9");
    }
    return work();
  };
  return std::async(std::launch::async, apart).get();
}

std::optional<struct stat> regular_file(const Path& path) {
  struct stat found {};
  if (::stat(path.c_str(), &found) != 0 || !S_ISREG(found.st_mode) || found.st_nlink == 0)
    return std::nullopt;
  return found;
}

// Nothing for a file that cannot be read.
std::optional<bool> has_sqlite_header(const Path& path) {
  // The files of /proc, some of which lose what is read from them, have no size.
  const std::optional<struct stat> found = regular_file(path);
  if (!found || found->st_size < std::ssize(sqlite_header)) return false;
  const Result<File> file = File::open(path, O_RDONLY | O_NONBLOCK);
  std::array<char, sqlite_header.size()> head{};
  if (!file || !file->read_at(0, head)) return std::nullopt;
  return std::string_view(head.data(), head.size()) == sqlite_header;
}

bool may_belong_to_database(std::string_view path) {
  for (const std::string_view suffix : {"", "-wal", "-shm", "-journal"}) {
    if (!path.ends_with(suffix)) continue;
    if (has_sqlite_header(path.substr(0, path.size() - suffix.size())).value_or(true)) return true;
  }
  return false;
}

// By the rules of `Selection`.
bool covers(std::string glob, const Path& path) {
  if (glob.find('/') == std::string::npos) {
    return std::ranges::any_of(
        path, [&](const Path& name) { return ::fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
  }
  if (glob.starts_with("./")) glob.erase(0, 2);
  if (glob.starts_with('/')) glob.erase(0, 1);
  if (glob.ends_with('/')) glob.pop_back();
  return ::fnmatch(glob.c_str(), path.relative_path().c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

bool is_covered(const std::vector<std::string>& globs, const Path& path) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return covers(glob, path); });
}

// What the kernel's name for each file below `directory` begins with.
Result<std::string> real_prefix(const Path& directory) {
  std::error_code error;
  const Path real = std::filesystem::weakly_canonical(directory, error);
  if (error) return os_error(error.value(), "cannot resolve", directory.native());
  return (real / "").native();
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

// The part of a directory that moves.
class Watched {
 public:
  Watched(std::string prefix, const Selection& selection)
      : prefix_(std::move(prefix)), selection_(selection) {}

  Result<bool> is_used_by(const Process& process) const {
    return TRY(by_descriptor(process)) || TRY(by_mapping(process));
  }

 private:
  bool holds(const std::string& path) const {
    if (!path.starts_with(prefix_)) return false;
    const std::string inside = path.substr(prefix_.size());
    return !is_reserved(inside) && !is_covered(selection_.exclude, inside);
  }

  Result<bool> by_descriptor(const Process& process) const {
    const auto descriptors = TRY(descriptors_of(process));
    if (!descriptors) return false;
    for (const Descriptor& descriptor : *descriptors) {
      if (!holds(descriptor.target) || !regular_file(link_of(process, descriptor))) continue;
      if (TRY(is_open_for_writing(process, descriptor)) || may_belong_to_database(descriptor.target))
        return true;
    }
    return false;
  }

  // A line is "START-END rw-s OFFSET DEVICE INODE PATH". The path of a deleted file leads nowhere.
  Result<bool> by_mapping(const Process& process) const {
    const std::string maps = TRY(read_proc_file(process.proc / "maps")).value_or("");
    for (const std::string_view line : split(maps, '\n')) {
      const size_t slash = line.find('/');
      if (slash == std::string_view::npos) continue;
      const std::string_view access = line.substr(line.find(' ') + 1, 4);
      if (!access.ends_with('s')) continue;
      const std::string path = replace_all(std::string(line.substr(slash)), "\\012", "\n");
      if (holds(path) && regular_file(path) && (access[1] == 'w' || may_belong_to_database(path)))
        return true;
    }
    return false;
  }

  std::string prefix_;
  const Selection& selection_;
};

// A child has copies of this process's descriptors until it becomes another program.
bool is_this_process(const Process& process) {
  return process.id.pid == ::getpid() || (process.parent == ::getpid() && !process.has_executed);
}

}  // namespace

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
  std::string prefix = TRY(real_prefix(directory));
  const Watched watched(std::move(prefix), selection);
  return with_own_descriptors([&]() -> Result<std::vector<Process>> {
    std::vector<Process> strays;
    for (const Process& process : suspects) {
      if (!is_this_process(process) && TRY(watched.is_used_by(process))) strays.push_back(process);
    }
    return strays;
  });
}

Result<std::vector<Path>> find_outside_databases(const std::vector<Process>& processes, const Path& directory,
                                                 const std::vector<std::string>& allowed) {
  const std::string prefix = TRY(real_prefix(directory));
  return with_own_descriptors([&]() -> Result<std::vector<Path>> {
    std::set<Path> found;
    for (const Process& process : processes) {
      const auto descriptors = TRY(descriptors_of(process));
      if (!descriptors) continue;
      for (const Descriptor& descriptor : *descriptors) {
        const std::string& path = descriptor.target;
        const bool is_inside = path.starts_with(prefix) && !is_reserved(path.substr(prefix.size()));
        if (!path.starts_with('/') || is_inside || is_covered(allowed, path)) continue;
        if (has_sqlite_header(link_of(process, descriptor)).value_or(false)) found.emplace(path);
      }
    }
    return std::vector<Path>(found.begin(), found.end());
  });
}

}  // namespace rehome
