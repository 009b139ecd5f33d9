// Keeps the standby copies of this box's instances up to date, tracks their age, and pages when one is
// overdue. The `standby.send` hook does the copying. The agent's main loop calls this, and AgentStatus
// exports the ages.
#pragma once

#include "core/agent/agent_services.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {

// Any thread may use it.
class StandbyCopies {
 public:
  explicit StandbyCopies(AgentServices& services) : services_(services) {}

  struct Copy {
    Time at;
    bool is_made = false;   // If false, `at` is when this agent began to try.
    Duration period = 0ms;  // The instance's interval, if that has been stretched to spare the app.
    bool is_overdue = false;
  };

  // One turn of copying. It runs beside the instance's supervisor, without the host's lock. An instance that
  // has no replication, and had none here, costs no request to the store. Errors are logged. Returns the time
  // until the next turn is due, or Task::no_deadline if none is before the record changes.
  //
  // A sleeping instance gets one more copy, and none from then on. When it is due, it is also evicted here.
  // `has_woken` says that it has just stopped sleeping, so that its copy begins to age now.
  Duration update(Task& task, const HostName& host, bool has_woken);
  // Notes that the host should have a copy. If none is known, its age counts from `now`.
  void expect_copy(const HostName& host, Time now);
  std::map<HostName, Copy> copies() const;

  // Raises `standby-overdue` for each copy that is overdue, and resolves it for each that no longer is.
  // Copying pauses during a move, so an instance in a move is skipped. It never calls
  // the store.
  void page_overdue(Task& task);
  // Returns some of the sleeping instances that update() would evict.
  std::vector<HostName> due_for_eviction(Task& task) const;

 private:
  Result<std::optional<StandbyPass>> send(Task& task, const HostName& host,
                                          std::optional<Duration>& interval);
  Duration update_copy(Task& task, const HostName& host, bool has_woken);
  Duration copy_once(Task& task, const HostName& host);
  Result<Duration> tend_sleeper(Task& task, const Row& row, const SleepNote& note);
  Status settle(Task& task, const Row& row, const SleepNote& copied, std::optional<Time> at);
  Duration evict_if_due(Task& task, const Row& row, const SleepNote& note);
  bool is_ageing(const HostName& host) const;
  void note_pass(const HostName& host, const StandbyPass& pass);
  void note_overdue(const HostName& host, bool is_overdue);
  void publish(const HostName& host) REQUIRES(mutex_);

  AgentServices& services_;
  std::atomic<int> evictions_ = 0;  // Those under way.
  mutable Mutex mutex_;
  std::map<HostName, Copy> copies_ GUARDED_BY(mutex_);
};

}  // namespace rehome
