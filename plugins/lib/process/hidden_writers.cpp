#include "plugins/lib/process/hidden_writers.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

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
int take_read_lease(const File& file, uid_t owner) {
  // A writer that opens the file meanwhile signals the lease's holder. SIGIO, the default, would end the
  // agent.
  if (::fcntl(file.fd(), F_SETSIG, SIGURG) != 0) return errno;
  if (::fcntl(file.fd(), F_SETLEASE, F_RDLCK) == 0) return 0;
  if (errno != EACCES || ::geteuid() != 0) return errno;
  // Root in a container lacks CAP_LEASE, but this thread can take on the uid of the file's owner.
  ::setfsuid(owner);
  const int number = ::fcntl(file.fd(), F_SETLEASE, F_RDLCK) == 0 ? 0 : errno;
  ::setfsuid(0);
  return number;
}

Writers writers_of(const Path& path) {
  const std::optional<struct stat> found = inspect(path).value_or(std::nullopt);
  if (!found || !S_ISREG(found->st_mode)) return Writers::none;
  const Result<File> file = File::open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  if (!file) return failed_with(file, Code::not_found) ? Writers::none : Writers::unknown;
  const int number = take_read_lease(*file, found->st_uid);
  if (number == 0) return Writers::none;
  return number == EAGAIN && !is_on_network(*file) ? Writers::some : Writers::unknown;
}

}  // namespace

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
