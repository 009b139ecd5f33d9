// Publishes this box's fleet entry: the object in the store that shows that the box is alive, which disk owns
// its name, which roles and apps it has, and which instances it serves. Gates, commands and other boxes read
// it. The agent's workers keep its contents up to date through this class.
#pragma once

#include <atomic>
#include <deque>
#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/sleepers.h"
#include "core/agent/waker.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// Any thread may use it, but only the agent calls start() and sign_off().
class Heartbeat {
 public:
  Heartbeat(const CurrentWiring& current_wiring, DiskId disk, const Sleepers& sleepers);

  // Starts a thread that writes the entry at every `moves.heartbeat`, and soon after every change.
  void start();
  // Stops that thread, and tries for a few seconds to record in the entry that the agent has ended.
  void sign_off();

  // Sets what the entry says about one instance. Pass nothing if the host is not served here.
  void set_served(const HostName& host, const std::optional<ServedHost>& served);
  // While this is set, only a change of the host's problem causes a write, and the rest goes out with the
  // next. It is for an instance that wakes and sleeps, and ends when it is reported asleep.
  void set_routine(const HostName& host, bool is_routine);
  // These two are as in FleetEntry.
  std::vector<ServedHost> served_hosts() const;
  int64_t unlisted_asleep() const;
  // Sets what the entry says about one instance's standby copy. Pass nothing if it has none. A newer copy
  // goes out with the next write, and does not cause one.
  void set_standby(const HostName& host, const std::optional<FleetStandby>& copy);
  std::vector<FleetStandby> standby_copies() const;
  // Sets the list of services that lack their guard.
  void set_unguarded(std::vector<UnguardedService> services);
  // The count goes out with the next write, and does not cause one.
  void set_pending_pages(int64_t count) { pending_pages_ = count; }
  // Has the entry written soon, because rows, wiring or free space may have changed.
  void mark_stale();

  // Writes the entry now, unless the store is up to date. It first waits for any write that is under way, and
  // `timeout` does not cover that wait. Fails with Code::forbidden if the box's name belongs to another disk,
  // or if a store fails the checks that come before the first write.
  Status flush(Duration timeout = Task::no_deadline, const std::stop_token& stop = {});
  // Whether a write has succeeded since the agent started, which shows that the box's name is this disk's.
  bool has_joined() const { return joined_; }
  // Whether the entry was found to belong to another disk. The agent must then end.
  bool was_displaced() const { return displaced_; }
  // Whether the last write of the entry succeeded.
  bool is_published() const { return published_; }
  // How long the control store delays a second write to one key, as its probe found.
  Duration write_interval() const { return write_interval_; }

 private:
  void refresh_capacity(Task& task) REQUIRES(publishing_);
  void list_sleeper(const HostName& host) REQUIRES(mutex_);
  FleetEntry entry(Task& task) REQUIRES(publishing_);
  Status check_is_own(const BoxName& box, const std::string& stored);
  void beat(const std::stop_token& stop);

  const CurrentWiring& wiring_;
  DiskId disk_;
  const Sleepers& sleepers_;

  mutable Mutex mutex_;
  std::map<HostName, ServedHost> served_ GUARDED_BY(mutex_);
  std::set<HostName> routine_ GUARDED_BY(mutex_);
  std::deque<HostName> listed_asleep_ GUARDED_BY(mutex_);  // Those with no problem. The newest is last.
  std::map<HostName, FleetStandby> standby_ GUARDED_BY(mutex_);
  std::vector<UnguardedService> unguarded_ GUARDED_BY(mutex_);

  Mutex publishing_;  // Held for the whole of a write. Taken before `mutex_`.
  // CurrentWiring::unprobed_reloads() when the stores last passed their probe.
  std::optional<int64_t> vetted_at_ GUARDED_BY(publishing_);
  // The digest of the entry that this agent last sent. A stored entry that matches need not be parsed.
  Digest written_ GUARDED_BY(publishing_);
  // For each app that has no room for another instance: the hosts that use that room.
  std::map<AppName, std::vector<HostName>> filled_by_ GUARDED_BY(publishing_);
  std::map<AppName, std::optional<int64_t>> places_left_ GUARDED_BY(publishing_);
  Deadline next_capacity_refresh_ GUARDED_BY(publishing_);
  Deadline earliest_capacity_refresh_ GUARDED_BY(publishing_);
  int64_t capacity_wiring_ GUARDED_BY(publishing_) = 0;  // The serial of the wiring that `filled_by_` is for.

  std::atomic<bool> rows_changed_ = true;
  std::atomic<bool> stale_ = true;
  std::atomic<bool> joined_ = false;
  std::atomic<bool> published_ = false;
  std::atomic<int64_t> pending_pages_ = 0;
  std::atomic<Duration> write_interval_ = 0ms;
  std::atomic<bool> displaced_ = false;
  std::atomic<bool> signed_off_ = false;
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
