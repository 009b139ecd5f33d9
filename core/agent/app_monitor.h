// Watches the apps that are meant to run on this box: it notices exits, checks health, and pages. It has
// threads of its own, and never waits for the store, a host's lock or a free slot for a turn.
// InstanceSupervisor tells it which apps to watch, and starts them through it.
//
// An app that exits is normally restarted by its supervisor, after the full start check. If the supervisor
// has not decided within about a second, the monitor restarts the app under the rules for a store outage
// (local_start.h).
#pragma once

#include <set>

#include "core/agent/app_health.h"
#include "core/agent/heartbeat.h"
#include "core/agent/paging.h"
#include "core/agent/route_feed.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome {

// Any thread may use it, but only the agent calls start() and stop().
class AppMonitor {
 public:
  AppMonitor(const CurrentWiring& current_wiring, Heartbeat& heartbeat, Paging& paging, RouteFeed& routes)
      : wiring_(current_wiring), heartbeat_(heartbeat), paging_(paging), routes_(routes) {}

  // Starts the monitor's thread. `agent` is woken whenever there are hosts to prompt, and must live until
  // stop().
  void start(Waker& agent);
  // Cancels all of its threads and waits for them. The apps keep running.
  void stop();
  // Returns and clears the hosts whose supervisor should take a turn, because the app is down or has become
  // healthy, or a timer is due.
  std::set<HostName> take_hosts_to_prompt();

  void prompt(const HostName& host) {
    const Lock lock(mutex_);
    prompt_supervisor(host);
  }

  // From now on, the monitor starts an app that this agent has not seen running only once it has its record.
  void note_store_answered() { has_store_answered_ = true; }
  // Gives the monitor the newest record. It starts nothing that this record forbids.
  void note_record(const Record& record);
  // Until the next note_record(), only the local start check decides whether the monitor may restart the app.
  void forget_record(const HostName& host);

  // Starts to watch an app that is meant to run. Idempotent.
  void watch(const Instance& instance);
  // Stops watching an app that is no longer meant to run, or that a move has taken over. It waits for a start
  // or stop that is under way. After it has returned, the monitor will not start the app.
  void unwatch(const HostName& host);
  // Publishes the supervisor's findings in the fleet entry, together with the monitor's own. With no
  // findings, it also unwatches the app. `is_refused` says that the supervisor has decided not to start the
  // app, so the monitor must not either. `timer_problem` is shown even while the app is healthy.
  void report(const HostName& host, const std::optional<ServedHost>& served, bool is_refused = false,
              const std::string& timer_problem = "");

  // Asks the runtime whether the app runs. If the app is watched, this also notes a start or an exit.
  Result<bool> refresh(Task& task, const Instance& instance);

  // The rest do nothing for an app that is not watched.

  // Returns how long the next start must wait, because the app keeps exiting.
  Duration time_to_start(const HostName& host) const;
  // Starts the app unless it is known to run. The caller must have made the start check.
  Status launch(Task& task, const Instance& instance);
  // Makes the first health check of a run on the caller's thread, unless it has passed, and returns its
  // result.
  Status await_health(Task& task, const Instance& instance);
  // Returns when the present run first passed its health check, if it has.
  std::optional<Time> healthy_since(const HostName& host) const;

 private:
  struct Worker;
  struct Watched;
  using Work = Status (AppMonitor::*)(Task&, Watched&, const Row&, const Instance&);

  std::shared_ptr<Watched> find(const HostName& host) const;
  std::vector<std::shared_ptr<Watched>> all_watched() const;
  void run(const std::stop_token& stop);
  Status poll(Task& task, Watched& app);
  void check_if_due(Watched& app);
  void start_worker(Worker& worker, Watched& app, Work work);
  void page(const Task& task, Watched& app);

  Result<bool> refresh(Task& task, Watched& app, const Instance& instance);
  Status launch(Task& task, Watched& app, const Instance& instance);
  Status probe(Task& task, Watched& app, const Instance& instance);
  Status check(Task& task, Watched& app, const Row& row, const Instance& instance);
  Status restart_if_needed(Task& task, Watched& app, const Row& row, const Instance& instance);
  Status restart(Task& task, Watched& app, const Row& row, const Instance& instance);
  Status end_unhealthy_run(Task& task, Watched& app, const Instance& instance);

  bool needs_attention(const Watched& app) const REQUIRES(mutex_);
  bool may_step_in(const Watched& app) const REQUIRES(mutex_);
  void publish(Watched& app) REQUIRES(mutex_);
  void prompt_supervisor(const HostName& host) REQUIRES(mutex_);

  const CurrentWiring& wiring_;
  Heartbeat& heartbeat_;
  Paging& paging_;
  RouteFeed& routes_;
  std::atomic<bool> has_store_answered_ = false;
  mutable Mutex mutex_;  // It also guards part of each Watched.
  Waker* agent_ GUARDED_BY(mutex_) = nullptr;
  std::set<HostName> hosts_to_prompt_ GUARDED_BY(mutex_);
  // The incarnation and generation that the newest record allows to run here, or an empty string if none.
  std::map<HostName, std::string> permitted_ GUARDED_BY(mutex_);
  std::map<HostName, std::shared_ptr<Watched>> watched_ GUARDED_BY(mutex_);
  // Apps that are no longer watched are kept here until their workers have ended.
  std::vector<std::shared_ptr<Watched>> unwatched_ GUARDED_BY(mutex_);
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
