#include "plugins/lib/runtime/write_watch.h"

#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "plugins/lib/files/bytes.h"
#include "plugins/lib/process/processes.h"
#include "sdk/internal/box/disk.h"

namespace rehome::runtime {
namespace {

// SQLite creates a journal or a WAL before it syncs, so even a process that lives for one request is still
// there when that event is read.
constexpr uint64_t events = FAN_CREATE | FAN_CLOSE_WRITE | FAN_MOVED_TO;

// A network file system could hang the thread that asks it anything.
constexpr std::array<std::string_view, 10> local_kinds{"ext2", "ext3",     "ext4", "xfs",   "btrfs",
                                                       "f2fs", "bcachefs", "zfs",  "tmpfs", "overlay"};

struct Mount {
  Path point;
  Path upper_layer;  // Empty unless this is an overlay.
};

Path unescaped(std::string_view word) { return replace_all(std::string(word), "\\040", " "); }

// Returns the mounts, ordered by the length of the folder that each exposes, so that a mount of a whole file
// system comes before a bind mount. A line is "ID PARENT DEVICE FOLDER MOUNT_POINT OPTIONS... - KIND SOURCE
// OPTIONS".
std::multimap<size_t, Mount> local_mounts() {
  constexpr std::string_view upper_option = "upperdir=";
  const std::string table = read_proc_file("/proc/self/mountinfo").value_or(std::nullopt).value_or("");
  std::multimap<size_t, Mount> mounts;
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    const auto dash = std::ranges::find(words, "-");
    if (words.end() - dash < 2 || dash - words.begin() < 6 || std::ranges::count(local_kinds, dash[1]) == 0)
      continue;
    Mount mount{unescaped(words[4])};
    for (const std::string_view option : split(words.back(), ',')) {
      if (option.starts_with(upper_option) && words[3] == "/")
        mount.upper_layer = unescaped(option.substr(upper_option.size()));
    }
    mounts.emplace(words[3].size(), std::move(mount));
  }
  return mounts;
}

}  // namespace

std::optional<WriteWatch> WriteWatch::begin() {
  Fd group(::fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME, O_RDONLY));
  if (!group) return std::nullopt;
  WriteWatch watch(std::move(group));
  watch.mark_file_systems();
  if (watch.mounts_.empty()) return std::nullopt;
  return watch;
}

void WriteWatch::mark_file_systems() {
  mounts_.clear();
  overlays_.clear();
  for (const auto& [length, each] : local_mounts()) {
    const Path& mount = each.point;
    if (!each.upper_layer.empty()) overlays_.try_emplace(each.upper_layer, mount);
    struct statfs found {};
    if (::statfs(mount.c_str(), &found) != 0) continue;
    const FileSystemId id{found.f_fsid.__val[0], found.f_fsid.__val[1]};
    if (!mounts_.contains(id) &&
        ::fanotify_mark(fd(), FAN_MARK_ADD | FAN_MARK_FILESYSTEM, events, AT_FDCWD, mount.c_str()) == 0)
      mounts_[id] = mount;
  }
}

// The record has the file system's id, the folder's handle, and the file's name.
Path WriteWatch::locate(std::string_view record) const {
  const auto info = read_as<fanotify_event_info_fid>(record);
  const auto mount = mounts_.find({info.fsid.val[0], info.fsid.val[1]});
  if (info.hdr.info_type != FAN_EVENT_INFO_TYPE_DFID_NAME || mount == mounts_.end()) return {};
  record.remove_prefix(sizeof info);
  const size_t handle_size = sizeof(file_handle) + read_as<file_handle>(record).handle_bytes;
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> handle{};
  if (handle_size > std::min(record.size(), handle.size())) return {};
  record.copy(handle.data(), handle_size);
  record.remove_prefix(handle_size);

  const Fd file_system(::open(mount->second.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const Fd folder(::open_by_handle_at(file_system.get(), reinterpret_cast<file_handle*>(handle.data()),
                                      O_PATH | O_CLOEXEC));
  std::error_code gone;
  const Path path = std::filesystem::read_symlink(text("/proc/thread-self/fd/{}", folder.get()), gone);
  if (gone) return {};
  Path file = path / record.substr(0, record.find('\0'));
  // A write through an overlay is also reported for the layer that takes it.
  for (const auto& [layer, overlay] : overlays_) {
    if (is_within(file, layer)) return overlay / file.lexically_relative(layer);
  }
  return file;
}

void WriteWatch::read_events(const std::function<void(int64_t pid, const Locate&)>& on_event) const {
  std::array<char, 16384> buffer{};
  const ssize_t got = ::read(fd(), buffer.data(), buffer.size());
  for (std::string_view rest(buffer.data(), static_cast<size_t>(std::max<ssize_t>(got, 0))); !rest.empty();) {
    const auto event = read_as<fanotify_event_metadata>(rest);
    if (event.event_len < sizeof event || event.event_len > rest.size()) return;
    const std::string_view record = rest.substr(event.metadata_len, event.event_len - event.metadata_len);
    if (record.size() > sizeof(fanotify_event_info_fid)) on_event(event.pid, [&] { return locate(record); });
    rest.remove_prefix(event.event_len);
  }
}

}  // namespace rehome::runtime
