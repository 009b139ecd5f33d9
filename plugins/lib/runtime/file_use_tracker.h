// Records which files each running app writes, and which databases it opens as it starts. Reading an app's
// descriptors shows only one instant, and misses an app that opens its database for each request. Each
// runtime keeps one FileUseTracker, and the functions of running_app.h consult it.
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

class WriteWatch;

// Identifies one run of an app. Its processes descend from one of `roots`, or are in one of `control_groups`.
struct AppRun {
  std::vector<ProcessId> roots;
  std::set<std::string> control_groups;
};

// What is known of an instance's use of files since its directory came to this box. It is stored as
// usage.json in the run directory, so it survives restarts of the app, the agent and the box.
struct Usage {
  static constexpr int64_t format = 1;
  // The identity of the instance's directory. The rest is discarded when the directory is replaced.
  std::string directory;
  std::vector<Path> outside_databases;
  // Other files outside the directory that the app wrote. A folder stands in for many files in it.
  std::vector<Path> outside_writes;
  // The databases that the app had used by its first good health check, in the last start that was tracked.
  // These paths and those below are relative to the instance's directory.
  std::optional<std::vector<Path>> used_at_start;
  // Databases without which the app has been healthy at least once.
  std::vector<Path> opened_on_demand;
  // The databases that the app used on the box that it came from. Cleared once it uses one of them here.
  std::vector<UsedDatabase> moved;
  std::optional<Time> first_started;  // When the app first ran here with `moved`.
  bool was_heard_from_start = false;  // The writes of at least one run were tracked from its start.
  REHOME_FIELDS(directory, outside_databases, outside_writes, used_at_start, opened_on_demand, moved,
                first_started, was_heard_from_start)
};

// Thread-safe. Tracking writes needs fanotify, and so root. Without that, `Usage` is still kept, but holds
// only what callers add through `change`.
class FileUseTracker {
 public:
  FileUseTracker();
  FileUseTracker(const FileUseTracker&) = delete;
  FileUseTracker& operator=(const FileUseTracker&) = delete;
  ~FileUseTracker();

  // Starts the background thread unless it is running. `observe` does so too; call this before starting an
  // app, so that its first writes are not missed.
  void start_thread();
  // Attributes the writes of `run` to the instance from now on, in place of an earlier run. Idempotent.
  void observe(const Instance& instance, const AppRun& run, bool has_just_started = false);
  // Frees what is kept of an instance whose app has stopped, once its Usage is saved.
  void forget(const HostName& host);

  // Returns true if this process is being told of the app's writes.
  bool sees_writes_of(const HostName& host) const;
  // Returns true once for each run that was tracked from its start. Call it after a good health check.
  bool take_first_health(const HostName& host);
  // Waits briefly until the writes that were made before the call have been recorded.
  void catch_up();
  // Returns the files in the instance's directory that the current run has written or opened for writing, as
  // relative paths. A sidecar is listed as its database. The set is bounded, and so may be incomplete.
  std::set<Path> touched_inside(const HostName& host) const;
  // Returns the databases outside the directory that the current run has written.
  std::vector<Path> outside_databases_of_run(const HostName& host) const;

  // If this process does not track the instance, the answer is read from the run directory.
  Usage usage_of(const Instance& instance) const;
  // Edits the instance's Usage, or does nothing if the instance is not tracked. `edit` runs under the
  // tracker's lock. The background thread saves the change shortly after, so it is not durable on return.
  void change(const HostName& host, const std::function<void(Usage&)>& edit);

  PortWatches& port_watches() { return port_watches_; }

 private:
  struct TrackedRun;

  void run(const std::stop_token& stop, int wake_up, std::promise<bool>& watching);
  void wake() const REQUIRES(mutex_);
  std::shared_ptr<TrackedRun> owner_of(int64_t pid) REQUIRES(mutex_);
  void record_write(TrackedRun& tracked, const Path& path);
  // Returns whether a Usage has changed.
  bool record_pending_writes(const WriteWatch& watch);
  void save_changes();

  PortWatches port_watches_;
  mutable Mutex mutex_;
  std::map<HostName, std::shared_ptr<TrackedRun>> runs_ GUARDED_BY(mutex_);
  std::map<ProcessId, std::shared_ptr<TrackedRun>> by_root_ GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<TrackedRun>> by_group_ GUARDED_BY(mutex_);
  // Caches which run a pid belongs to, if any. Pids are reused, so it is cleared every second.
  std::map<int64_t, std::shared_ptr<TrackedRun>> owners_ GUARDED_BY(mutex_);
  Deadline owners_expire_ GUARDED_BY(mutex_);
  std::vector<std::promise<void>> catching_up_ GUARDED_BY(mutex_);
  bool is_watching_ GUARDED_BY(mutex_) = false;
  Fd wake_up_ GUARDED_BY(mutex_);
  std::jthread thread_ GUARDED_BY(mutex_);
};

// Returns when the oldest of the processes started.
Time start_time_of(const std::vector<ProcessId>& processes);

// Returns true if a path outside the instance's directory is not worth reporting to an operator: a system
// path, a log or a temporary file.
bool is_incidental(const Path& path, Time app_started);

// If `path` is named like a WAL, a WAL index or a journal, returns its database's path. Otherwise returns
// `path`.
Path without_sidecar_suffix(const Path& path);

}  // namespace rehome::runtime
