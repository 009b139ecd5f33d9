#include "plugins/lib/process/hidden_writers.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <sstream>

#include "plugins/lib/files/tree_walk.h"
#include "plugins/lib/process/open_files.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/patterns.h"

namespace rehome {
namespace {

constexpr size_t most_open_files = 5;

enum class Writers { none, some, unknown };

// Network file systems refuse a lease whenever their server has not delegated the file, even with no writer.
bool is_on_network(const File& file) {
  struct statfs found {};
  return ::fstatfs(file.fd(), &found) == 0 &&
         (found.f_type == NFS_SUPER_MAGIC || found.f_type == CIFS_SUPER_MAGIC ||
          found.f_type == SMB2_SUPER_MAGIC);
}

// Returns 0 or the errno. The lease ends when the file is closed.
int take_lease(const File& file, int kind, uid_t owner) {
  // A writer that opens the file meanwhile signals the lease's holder. SIGIO, the default, would end the
  // agent.
  if (::fcntl(file.fd(), F_SETSIG, SIGURG) != 0) return errno;
  if (::fcntl(file.fd(), F_SETLEASE, kind) == 0) return 0;
  if (errno != EACCES || ::geteuid() != 0) return errno;
  // Root in a container lacks CAP_LEASE, but this thread can take on the uid of the file's owner.
  ::setfsuid(owner);
  const int number = ::fcntl(file.fd(), F_SETLEASE, kind) == 0 ? 0 : errno;
  ::setfsuid(0);
  return number;
}

Writers writers_of(const Path& path) {
  const std::optional<struct stat> found = inspect(path).value_or(std::nullopt);
  if (!found || !S_ISREG(found->st_mode)) return Writers::none;
  const Result<File> file = File::open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  if (!file) return failed_with(file, Code::not_found) ? Writers::none : Writers::unknown;
  const int number = take_lease(*file, F_RDLCK, found->st_uid);
  if (number == 0) return Writers::none;
  return number == EAGAIN && !is_on_network(*file) ? Writers::some : Writers::unknown;
}

// The kernel grants a write lease only to a file's sole opener. On other file systems than these, such as an
// overlay, a mapping may not count.
bool has_no_opener(const Path& path) {
  constexpr std::array<uint32_t, 5> known{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                          F2FS_SUPER_MAGIC, TMPFS_MAGIC};
  const Result<File> file = File::open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  const Result<struct stat> found = file.and_then([](const File& opened) { return opened.status(); });
  struct statfs system {};
  return found && ::fstatfs(file->fd(), &system) == 0 &&
         std::ranges::count(known, static_cast<uint32_t>(system.f_type)) > 0 &&
         take_lease(*file, F_WRLCK, found->st_uid) == 0;
}

}  // namespace

bool is_surely_unused(const Path& directory) {
  constexpr int most_entries = 256;
  const auto test_files = [&]() -> Status {
    int entries = 0;
    if (TRY(is_present(directory)) && ::access(directory.c_str(), R_OK | X_OK) != 0) return Failure(Error());
    return walk_tree(directory, [&](const Path& path, std::filesystem::file_type type) -> Result<Descend> {
      if (is_reserved(path.native())) return Descend::no;
      const Path whole = directory / path;
      const bool is_in_doubt =
          (type == std::filesystem::file_type::regular && !has_no_opener(whole)) ||
          (type == std::filesystem::file_type::directory && ::access(whole.c_str(), R_OK | X_OK) != 0);
      if (is_in_doubt || ++entries > most_entries) return Failure(Error());
      return Descend::yes;
    });
  };
  return with_own_descriptors(test_files).has_value();
}

Result<LeaseFindings> try_leases(const Path& directory, const std::optional<std::vector<Path>>& files,
                                 const std::vector<std::string>& exclude) {
  if (files && files->empty()) return LeaseFindings();
  return with_own_descriptors([&]() -> Result<LeaseFindings> {
    LeaseFindings found;
    const auto try_one = [&](const Path& file) {
      const Writers writers = writers_of(directory / file);
      if (writers == Writers::some && found.open.size() < most_open_files) found.open.push_back(file);
      if (writers == Writers::unknown && (files || looks_like_database(directory / file)))
        found.untested.push_back(file);
    };
    if (files) {
      for (const Path& file : *files) try_one(file);
      return found;
    }
    const Patterns excluded(exclude);
    TRY(walk_tree(directory, [&](const Path& path, std::filesystem::file_type type) -> Result<Descend> {
      if (is_reserved(path.native()) || excluded.matches(path.native())) return Descend::no;
      if (type == std::filesystem::file_type::regular) try_one(path);
      return Descend::yes;
    }));
    return found;
  });
}

// A line is "1: POSIX ADVISORY READ PID MAJOR:MINOR:INODE START END". That of a waiter has one more word.
Result<std::set<int64_t>> lock_holders(const Path& directory, const std::vector<Path>& files) {
  std::set<std::string> wanted;
  for (const Path& file : files) {
    if (const auto found = inspect(directory / file).value_or(std::nullopt))
      wanted.insert(text("{:02x}:{:02x}:{}", major(found->st_dev), minor(found->st_dev), found->st_ino));
  }
  std::set<int64_t> holders;
  std::istringstream locks(TRY(read_proc_file("/proc/locks")).value_or(""));
  for (std::string line; std::getline(locks, line);) {
    std::istringstream words(line);
    std::string kind;
    std::string skipped;
    std::string file;
    int64_t pid = 0;
    words >> skipped >> kind >> skipped >> skipped >> pid >> file;
    if (kind == "POSIX" && wanted.contains(file)) holders.insert(pid);
  }
  return holders;
}

}  // namespace rehome
