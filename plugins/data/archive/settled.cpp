#include "plugins/data/archive/settled.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <thread>

#include "plugins/lib/files/file_times.h"
#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"

namespace rehome::archiving {
namespace {

// The kernel's clock ticks at least every 10 ms.
constexpr Duration fine_tick = 50ms;

// Returns no names for a process that has exited, or that this user may not inspect.
std::vector<std::string> names_in(const Path& directory) {
  return list_directory(directory).value_or(std::vector<std::string>());
}

void add_open_files(const Path& process, std::set<ino_t>& inodes) {
  for (const std::string& number : names_in(process / "fd")) {
    const Path link = process / "fd" / number;
    struct stat access {};
    if (::lstat(link.c_str(), &access) != 0 || (access.st_mode & S_IWUSR) == 0) continue;
    // Use cached attributes, so that another process's dead network mount cannot hang the walk.
    struct statx file {};
    if (::statx(AT_FDCWD, link.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) != 0) continue;
    if (S_ISREG(file.stx_mode)) inodes.insert(file.stx_ino);
  }
}

// A line is "range rwxs offset device inode path". Any shared mapping counts, as it may be made writable.
void add_mapped_files(const Path& process, std::set<ino_t>& inodes) {
  const std::string maps = read_file(process / "maps").value_or("");
  for (const std::string_view line : split(maps, '\n')) {
    if (line.find("s ") == std::string_view::npos) continue;
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 5 || !fields[1].ends_with('s')) continue;
    ino_t inode = 0;
    std::from_chars(fields[4].begin(), fields[4].end(), inode);
    inodes.insert(inode);
  }
}

// An overlay hides the type of the file system beneath it, but passes FIEMAP on. All file systems with
// reliable timestamps answer it, and tmpfs does not.
bool is_on_a_disk(int file) {
  fiemap extents{.fm_length = 1};
  return ::ioctl(file, FS_IOC_FIEMAP, &extents) == 0;
}

}  // namespace

bool has_reliable_timestamps(int directory) {
  constexpr std::array<uint32_t, 5> known{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                          F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
  struct statfs system {};
  return ::fstatfs(directory, &system) == 0 &&
         std::find(known.begin(), known.end(), static_cast<uint32_t>(system.f_type)) != known.end();
}

bool write_back(int file) {
  // An overlay's pages belong to the file beneath it, which only a real sync reaches.
  struct statfs system {};
  if (::fstatfs(file, &system) != 0) return false;
  if (system.f_type == OVERLAYFS_SUPER_MAGIC) return is_on_a_disk(file) && ::fdatasync(file) == 0;
  return ::sync_file_range(
             file, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) ==
         0;
}

void wait_for_a_tick_after(std::chrono::steady_clock::time_point changed) {
  std::this_thread::sleep_until(changed + fine_tick + 2ms);
}

SettledFiles::SettledFiles() : began_(std::chrono::system_clock::now()) {
  const Path processes = "/proc";
  for (const std::string& name : names_in(processes)) {
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    add_open_files(processes / name, written_);
    add_mapped_files(processes / name, written_);
  }
}

bool SettledFiles::is_settled(const struct stat& status) const {
  const auto began = std::chrono::floor<Duration>(began_.time_since_epoch());
  return has_settled(status.st_ctim, Time{began.count()}) && !written_.contains(status.st_ino);
}

}  // namespace rehome::archiving
