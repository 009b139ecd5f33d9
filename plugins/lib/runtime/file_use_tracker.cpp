#include "plugins/lib/runtime/file_use_tracker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <future>

#include "plugins/lib/files/file_times.h"
#include "plugins/lib/process/open_files.h"
#include "plugins/lib/role/landing_journal.h"
#include "plugins/lib/runtime/write_watch.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/patterns.h"

namespace rehome::runtime {
namespace {

constexpr size_t most_touched = 1024;
constexpr size_t most_outside = 200;
// Beyond this many files in one folder, the folder is listed in their place.
constexpr int64_t most_in_a_folder = 3;
constexpr int most_ancestors = 64;
// A change is saved this long after it was made, which keeps the sync out of a move's pause.
constexpr Duration save_delay = 200ms;

Path usage_file(const Instance& instance) { return instance.run_dir / "usage.json"; }

Usage load_usage(const Instance& instance) {
  const Usage fresh{identity_of(instance.dir).value_or("")};
  const Usage stored = load_document<Usage>(usage_file(instance)).value_or(std::nullopt).value_or(fresh);
  return stored.directory == fresh.directory ? stored : fresh;
}

// Adds `path` unless it is listed or the list is full. Returns true if it was added.
bool add_bounded(std::vector<Path>& paths, const Path& path) {
  if (std::ranges::count(paths, path) > 0) return false;
  if (paths.size() >= most_outside)
    std::erase_if(paths, [](const Path& each) { return !is_present(each).value_or(true); });
  if (paths.size() >= most_outside) return false;
  paths.push_back(path);
  return true;
}

bool add_write(std::vector<Path>& writes, const Path& file) {
  const Path folder = file.parent_path();
  if (std::ranges::count(writes, folder) > 0 || std::ranges::count(writes, file) > 0) return false;
  const auto is_neighbour = [&](const Path& other) { return other.parent_path() == folder; };
  if (std::ranges::count_if(writes, is_neighbour) < most_in_a_folder) return add_bounded(writes, file);
  std::erase_if(writes, is_neighbour);
  return add_bounded(writes, folder);
}

// Gives this thread a private descriptor table with only the standard streams and `kept`. Returns false on
// failure.
bool unshare_descriptors_but(unsigned kept) {
  if (::close_range(kept + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0) return false;
  if (kept > STDERR_FILENO + 1) ::close_range(STDERR_FILENO + 1, kept - 1, 0);
  return true;
}

// Programs, libraries and the kernel's own file systems.
bool is_system_path(const Path& path) {
  static const Patterns system({"/proc", "/sys", "/dev", "/run", "/var/run", "/var/lock", "/usr", "/bin",
                                "/sbin", "/lib", "/lib64", "__pycache__"});
  return system.covers(path.relative_path().native());
}

bool is_log(const Path& path) {
  static const Patterns logs({"log", "logs", "*.log", "*.log.*", "*.log-*", "*_log", "nohup.out"});
  return logs.covers(path.relative_path().native());
}

// A path is temporary by its name, or because it is directly in /tmp or /var/tmp, or in a folder that was
// created there after `app_started`.
bool is_temporary(const Path& path, Time app_started) {
  static const Patterns names({"*.tmp", "*.temp", "*.pid", "*.lock", "*.sock", "*~"});
  if (names.matches(path.relative_path().native())) return true;
  for (const Path top : {"/tmp", "/var/tmp"}) {
    if (!is_within(path, top)) continue;
    if (path == top) return true;
    const Path first = top / *path.lexically_relative(top).begin();
    std::error_code absent;
    return !std::filesystem::is_directory(first, absent) || birth_of(first) >= app_started ||
           first.filename().native().starts_with("systemd-private-");
  }
  return false;
}

}  // namespace

bool is_incidental(const Path& path, Time app_started) {
  return is_system_path(path) || is_log(path) || is_temporary(path, app_started);
}

// The first four members are constant. The tracker's `mutex_` guards the rest.
struct FileUseTracker::TrackedRun {
  Path file;
  InstanceDirMatcher directory;
  AppRun run;
  Time started;
  bool awaits_first_health = false;
  std::set<Path> touched;
  std::vector<Path> outside_databases;
  Usage usage;
  bool is_saved = true;
  bool has_ended = false;
};

Time start_time_of(const std::vector<ProcessId>& processes) {
  timespec since_boot{};
  ::clock_gettime(CLOCK_BOOTTIME, &since_boot);
  const int64_t ticks = processes.empty() ? 0 : std::ranges::min(processes, {}, &ProcessId::started).started;
  return Time::now() + Duration(ticks * 1000 / ::sysconf(_SC_CLK_TCK) - Time::of(since_boot).unix_ms);
}

FileUseTracker::FileUseTracker() = default;

FileUseTracker::~FileUseTracker() {
  thread_.request_stop();
  wake();
}

void FileUseTracker::wake() const {
  if (wake_up_) ::eventfd_write(wake_up_.get(), 1);
}

void FileUseTracker::start_thread() {
  Lock lock(mutex_);
  if (thread_.joinable()) return;
  wake_up_ = Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wake_up_) return;
  std::promise<bool> watching;
  std::future<bool> answer = watching.get_future();
  thread_ = std::jthread([this, wake_up = wake_up_.get(), begun = std::move(watching)](
                             const std::stop_token& stop) mutable { run(stop, wake_up, begun); });
  is_watching_ = answer.get();
}

void FileUseTracker::observe(const Instance& instance, const AppRun& run, bool has_just_started) {
  start_thread();
  {
    const Lock lock(mutex_);
    const auto known = runs_.find(instance.host);
    if (known != runs_.end() && known->second->run.roots == run.roots) return;
  }
  Result<InstanceDirMatcher> directory = InstanceDirMatcher::at(instance.dir);
  if (!directory) return;
  auto next = std::make_shared<TrackedRun>(TrackedRun{usage_file(instance), std::move(*directory), run,
                                                      start_time_of(run.roots), has_just_started});
  next->usage = load_usage(instance);

  const Lock lock(mutex_);
  if (const std::shared_ptr<TrackedRun> last = std::exchange(runs_[instance.host], next)) {
    if (last->usage.directory == next->usage.directory) {
      next->usage = last->usage;
      next->is_saved = last->is_saved;
    }
    for (const ProcessId& root : last->run.roots) by_root_.erase(root);
    for (const std::string& group : last->run.control_groups) by_group_.erase(group);
  }
  if (has_just_started && is_watching_ && !std::exchange(next->usage.was_heard_from_start, true)) {
    next->is_saved = false;
    wake();
  }
  for (const ProcessId& root : run.roots) by_root_[root] = next;
  for (const std::string& group : run.control_groups) by_group_[group] = next;
  owners_.clear();
}

void FileUseTracker::forget(const HostName& host) {
  const Lock lock(mutex_);
  const auto found = runs_.find(host);
  if (found == runs_.end()) return;
  found->second->has_ended = true;
  wake();
}

bool FileUseTracker::sees_writes_of(const HostName& host) const {
  const Lock lock(mutex_);
  return is_watching_ && runs_.contains(host);
}

bool FileUseTracker::take_first_health(const HostName& host) {
  const Lock lock(mutex_);
  const auto found = runs_.find(host);
  return found != runs_.end() && std::exchange(found->second->awaits_first_health, false);
}

void FileUseTracker::catch_up() {
  Lock lock(mutex_);
  if (!is_watching_) return;
  const std::future<void> done = catching_up_.emplace_back().get_future();
  wake();
  lock.unlock();
  done.wait_for(1s);
}

std::set<Path> FileUseTracker::touched_inside(const HostName& host) const {
  const Lock lock(mutex_);
  const auto found = runs_.find(host);
  return found != runs_.end() ? found->second->touched : std::set<Path>();
}

std::vector<Path> FileUseTracker::outside_databases_of_run(const HostName& host) const {
  const Lock lock(mutex_);
  const auto found = runs_.find(host);
  return found != runs_.end() ? found->second->outside_databases : std::vector<Path>();
}

Usage FileUseTracker::usage_of(const Instance& instance) const {
  const std::string directory = identity_of(instance.dir).value_or("");
  {
    const Lock lock(mutex_);
    const auto found = runs_.find(instance.host);
    if (found != runs_.end() && found->second->usage.directory == directory) return found->second->usage;
  }
  return load_usage(instance);
}

void FileUseTracker::change(const HostName& host, const std::function<void(Usage&)>& edit) {
  const Lock lock(mutex_);
  const auto found = runs_.find(host);
  if (found == runs_.end()) return;
  TrackedRun& tracked = *found->second;
  const Value before = encode(tracked.usage);
  edit(tracked.usage);
  if (encode(tracked.usage) == before) return;
  tracked.is_saved = false;
  wake();
}

// Returns the run that the process belongs to. Returns null for any other process, or one that has already
// exited.
std::shared_ptr<FileUseTracker::TrackedRun> FileUseTracker::owner_of(int64_t pid) {
  if (pid == ::getpid() || runs_.empty()) return nullptr;
  if (owners_expire_.passed()) {
    owners_.clear();
    owners_expire_ = Deadline(1s);
  }
  const auto [known, is_new] = owners_.try_emplace(pid);
  if (!is_new) return known->second;
  if (!by_group_.empty()) {
    const auto found = by_group_.find(control_group_of(text("/proc/{}", pid)).value_or(""));
    if (found != by_group_.end()) return known->second = found->second;
  }
  for (int steps = 0; pid > 1 && steps < most_ancestors; ++steps) {
    const std::optional<Process> process = find_process(pid).value_or(std::nullopt);
    if (!process) break;
    if (const auto found = by_root_.find(process->id); found != by_root_.end())
      return known->second = found->second;
    pid = process->parent;
  }
  return nullptr;
}

// This inspects files, which may be slow, so it takes the lock only to record the result.
void FileUseTracker::record_write(TrackedRun& tracked, const Path& path) {
  if (path.empty()) return;
  const Path database = without_sidecar_suffix(path);
  // fanotify reports the path under the file system's own mount, and the directory may be a bind mount. A
  // root that is not empty makes `below` allow for that.
  if (const std::optional<std::string> inside = tracked.directory.below(database, "/.")) {
    const Lock lock(mutex_);
    if (tracked.touched.size() < most_touched || database != path) tracked.touched.insert(*inside);
    if (tracked.touched.size() > 2 * most_touched) tracked.touched.erase(tracked.touched.begin());
    return;
  }
  const bool is_database = looks_like_database(database);
  if (!is_database && is_incidental(path, tracked.started)) return;
  const Lock lock(mutex_);
  if (is_database) add_bounded(tracked.outside_databases, database);
  Usage& usage = tracked.usage;
  if (is_database ? add_bounded(usage.outside_databases, database)
                  : add_write(usage.outside_writes, database))
    tracked.is_saved = false;
}

// If a save fails, as on a full disk, it is retried with the next change.
void FileUseTracker::save_changes() {
  std::map<Path, Usage> changed;
  {
    const Lock lock(mutex_);
    for (const auto& [host, tracked] : runs_) {
      if (!std::exchange(tracked->is_saved, true)) changed[tracked->file] = tracked->usage;
    }
  }
  for (const auto& [file, usage] : changed) {
    if (is_present(file.parent_path()).value_or(false)) static_cast<void>(save_document(file, usage));
  }
  const Lock lock(mutex_);
  const auto is_done = [](const auto& entry) { return entry.second->has_ended && entry.second->is_saved; };
  std::erase_if(by_root_, is_done);
  std::erase_if(runs_, is_done);
}

bool FileUseTracker::record_pending_writes(const WriteWatch& watch) {
  // More than the kernel's queue holds, so that a steady stream of writes cannot keep this from returning.
  constexpr int most_reads = 256;
  Lock taking(mutex_);
  std::vector<std::promise<void>> waiting = std::exchange(catching_up_, {});
  taking.unlock();
  bool has_changed = false;
  pollfd pending{watch.fd(), POLLIN};
  for (int reads = 0; reads<most_reads&& ::poll(&pending, 1, 0)> 0; ++reads) {
    watch.read_events([&](int64_t pid, const WriteWatch::Locate& locate) {
      Lock lock(mutex_);
      const std::shared_ptr<TrackedRun> owner = owner_of(pid);
      if (!owner) return;
      lock.unlock();
      record_write(*owner, locate());
      lock.lock();
      has_changed = has_changed || !owner->is_saved;
    });
  }
  for (std::promise<void>& each : waiting) each.set_value();
  return has_changed;
}

void FileUseTracker::run(const std::stop_token& stop, int wake_up, std::promise<bool>& watching) {
  // This thread opens databases, so it needs a private descriptor table. open_files.h explains why.
  const bool has_own_descriptors = unshare_descriptors_but(static_cast<unsigned>(wake_up));
  std::optional<WriteWatch> watch = has_own_descriptors ? WriteWatch::begin() : std::nullopt;
  const Fd mounts(watch ? ::open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC) : -1);
  watching.set_value(watch.has_value());

  std::optional<Deadline> save_at;
  while (!stop.stop_requested()) {
    std::array<pollfd, 3> waits{
        {{wake_up, POLLIN}, {watch ? watch->fd() : -1, POLLIN}, {mounts.get(), POLLPRI}}};
    ::poll(waits.data(), waits.size(), save_at ? static_cast<int>(save_at->left().count()) : -1);
    eventfd_t changes = 0;
    bool needs_saving = waits[0].revents != 0 && ::eventfd_read(wake_up, &changes) == 0;
    if (watch && waits[2].revents != 0) watch->mark_file_systems();
    if (watch && record_pending_writes(*watch)) needs_saving = true;
    if (needs_saving && !save_at) save_at = Deadline(save_delay);
    if (save_at && save_at->passed()) {
      save_at.reset();
      save_changes();
    }
  }
  save_changes();
}

Path without_sidecar_suffix(const Path& path) {
  const std::string& name = path.native();
  for (const std::string_view suffix : sidecar_suffixes) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return path;
}

}  // namespace rehome::runtime
