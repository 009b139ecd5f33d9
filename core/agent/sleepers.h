// The instances that sleep on this box, in memory. This is all that the agent keeps of one, beside the
// summary of its record. The notes on disk are the authority; see sleep_note.h.
#pragma once

#include <atomic>
#include <set>

#include "core/agent/waker.h"
#include "core/host/task.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/sleep_note.h"

namespace rehome {

// Whether the instances of the app may sleep under the task's wiring.
bool can_sleep(const Task& task, const App& app);
// Returns the value for SleepNote::copied_config: empty if the app's config asks for no copies.
std::string standby_config_of(const App& app);

// Returns what the fleet entry says about a sleeping instance.
ServedHost served_of(const HostName& host, const SleepNote& note);

struct Sleeper {
  AppName app;
  // These are copied from the note. `revision` is unset until that has been read.
  SleepPhase phase = SleepPhase::drowsy;
  std::optional<int64_t> revision;
  Time since;
  std::string copied_config;
  bool is_eviction_complete = false;
  bool has_standby_copy = false;

  bool is_waking = false;
  // After a failed wake: when the next may begin, by the system's clock, and the delay that led to that.
  std::optional<Time> retry_at;
  Duration retry_delay = 0ms;
  bool is_awake = false;                  // A wake has started the app, which has not become healthy.
  std::optional<Deadline> port_patience;  // Set while a wake waits for a port.
  Deadline next_eviction;
};

// Says whether a sleeper needs its supervisor although its record has not changed: because it has not
// finished falling asleep, or because its app's config has changed. Not thread-safe.
class SleeperCheck {
 public:
  bool operator()(const Task& task, const Sleeper& sleeper);

 private:
  int64_t wiring_ = -1;
  // By app: standby_config_of() it, or nothing if its instances may not sleep.
  std::map<AppName, std::optional<std::string>> configs_;
};

// Any thread may use it.
class Sleepers {
 public:
  // `main_loop` is woken whenever take_changes() has something.
  explicit Sleepers(Waker& main_loop) : main_loop_(main_loop) {}

  std::optional<Sleeper> find(const HostName& host) const;
  // The other queries leave out an instance that `is_awake`.
  bool contains(const HostName& host) const;
  int64_t count() const;
  int64_t count_with_standby_copy() const { return with_standby_copy_; }
  // Returns up to `most` of the hosts that `wanted` accepts. It must not use this object.
  std::vector<HostName> select(const std::function<bool(const Sleeper&)>& wanted,
                               size_t most = SIZE_MAX) const;
  std::set<AppName> apps() const;

  // Adds an instance whose note has not been read yet.
  void add(const HostName& host, const AppName& app);
  // Adds or updates an instance.
  void set(const HostName& host, const AppName& app, const SleepNote& note);
  // Does nothing if the host is not among them.
  void change(const HostName& host, const std::function<void(Sleeper&)>& edit);
  // Returns whether the host was among them.
  bool remove(const HostName& host);

  // Tells the main loop that the instance has fallen asleep or woken, or that its standby copy is due.
  void announce(const HostName& host);
  std::set<HostName> take_changes();

 private:
  void tally(const Sleeper& sleeper, int64_t change) REQUIRES(mutex_);

  Waker& main_loop_;
  std::atomic<int64_t> with_standby_copy_ = 0;
  mutable Mutex mutex_;
  std::map<HostName, Sleeper> all_ GUARDED_BY(mutex_);
  std::map<AppName, int64_t> counts_ GUARDED_BY(mutex_);
  std::set<HostName> changes_ GUARDED_BY(mutex_);
};

}  // namespace rehome
