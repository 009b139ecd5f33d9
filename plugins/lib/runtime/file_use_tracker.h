// Remembers which files each running app writes, and which databases it opens as it starts. A look at its
// descriptors shows only one instant, and misses an app that opens its database for each request.
#pragma once

#include <future>
#include <set>
#include <thread>

#include "plugins/lib/process/open_files.h"
#include "plugins/lib/runtime/listening.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"
#include "sdk/cpp/types/app.h"
#include "sdk/internal/os/files.h"

namespace rehome::runtime {

// One run of an app. Its processes descend from one of `roots`, or are in one of `control_groups`.
struct AppRun {
  std::vector<ProcessId> roots;
  std::set<std::string> control_groups;
};

// What is known of an instance since its directory came to this box. It is kept in the run directory, so it
// outlasts restarts of the app, the agent and the box.
struct Usage {
  static constexpr int64_t format = 1;
  std::string directory;  // The identity of the instance's.
  std::vector<Path> outside_databases;
  std::vector<Path> outside_writes;  // Files, and folders in place of their many files.
  // These are relative to the instance's directory.
  std::optional<std::vector<Path>> used_at_start;  // By the time that it was healthy, in the last start seen.
  std::vector<Path> opened_on_demand;              // The app has once been healthy without each of these.
  std::vector<UsedDatabase>
      moved;  // What the app used on the box that it came from, until it uses one of them here.
  std::optional<Time> first_started;  // When it first ran with those.
  bool was_heard_from_start = false;  // All writes of one run were heard.
  REHOME_FIELDS(directory, outside_databases, outside_writes, used_at_start, opened_on_demand, moved,
                first_started, was_heard_from_start)
};

// A runtime's state. Any thread may use it.
class FileUseTracker {
 public:
  FileUseTracker();
  FileUseTracker(const FileUseTracker&) = delete;
  FileUseTracker& operator=(const FileUseTracker&) = delete;
  ~FileUseTracker();

  // Starts the thread that hears of writes, unless it runs. `observe` does that too.
  void start_thread();
  // From now on, the run's writes count for the instance.
  void observe(const Instance& instance, const AppRun& run, bool has_just_started = false);

  // Whether this process hears of the app's writes.
  bool sees_writes_of(const HostName& host) const;
  // True once for each run that was observed from its start.
  bool take_first_health(const HostName& host);
  // The files in its directory that the present run has written or opened for writing, by their relative
  // paths.
  std::set<Path> touched_inside(const HostName& host) const;
  std::vector<Path> outside_databases_of_run(const HostName& host) const;

  // Of an instance that this process does not observe, it is read from the run directory.
  Usage usage_of(const Instance& instance) const;
  // The thread saves the change, so the caller waits for no disk. It does nothing for an unobserved instance.
  void change(const HostName& host, const std::function<void(Usage&)>& edit);

  PortWatches& port_watches() { return port_watches_; }

 private:
  struct TrackedRun;

  void run(const std::stop_token& stop, int wake_up, std::promise<bool>& watching);
  void wake() const REQUIRES(mutex_);
  std::shared_ptr<TrackedRun> owner_of(int64_t pid) REQUIRES(mutex_);
  void record_write(TrackedRun& tracked, const Path& path);
  void save_changes();

  PortWatches port_watches_;
  mutable Mutex mutex_;
  std::map<HostName, std::shared_ptr<TrackedRun>> runs_ GUARDED_BY(mutex_);
  std::map<ProcessId, std::shared_ptr<TrackedRun>> by_root_ GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<TrackedRun>> by_group_ GUARDED_BY(mutex_);
  // Which instance a pid belongs to, if any. Pids are used again, so it is cleared every second.
  std::map<int64_t, std::shared_ptr<TrackedRun>> owners_ GUARDED_BY(mutex_);
  Deadline owners_expire_ GUARDED_BY(mutex_);
  bool is_watching_ GUARDED_BY(mutex_) = false;
  Fd wake_up_ GUARDED_BY(mutex_);
  std::jthread thread_ GUARDED_BY(mutex_);
};

// When the oldest of them began.
Time start_time_of(const std::vector<ProcessId>& processes);

bool is_incidental(const Path& path, Time app_started);

// The database whose WAL, index or journal `path` would be by its name; otherwise `path` itself.
Path without_sidecar_suffix(const Path& path);

}  // namespace rehome::runtime
