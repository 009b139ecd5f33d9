// Watches the apps that are meant to run on this box: notices exits, checks health, and pages. It has threads
// of its own, and never waits for the store, a host's lock or a work slot.
//
// An app that exits is normally restarted by its supervisor, after the full start check. If the supervisor
// has not come to a decision within a second, the monitor restarts the app under the rules for a store
// outage.
#pragma once

#include <set>

#include "core/agent/app_health.h"
#include "core/agent/heartbeat.h"
#include "core/agent/paging.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome {

// Any thread may use it.
class AppMonitor {
 public:
  AppMonitor(const CurrentWiring& current_wiring, Heartbeat& heartbeat, Paging& paging)
      : wiring_(current_wiring), heartbeat_(heartbeat), paging_(paging) {}

  // `agent` is woken whenever `take_hosts_to_prompt` has something. It must last until `stop`.
  void start(Waker& agent);
  void stop();
  // The hosts whose supervisor should take a turn: the app is down or has become healthy, or a timer is due.
  std::set<HostName> take_hosts_to_prompt();

  // Once the store has answered, an app that this agent has not seen running waits for its record.
  void note_store_answered() { has_store_answered_ = true; }
  // The monitor starts nothing that the newest record forbids.
  void note_record(const Record& record);
  // Until the next `see`, only the local start check decides.
  void forget_record(const HostName& host);

  // The app is meant to run. Idempotent.
  void watch(const Instance& instance);
  // It no longer is, or a move has taken it over. On return, the monitor will not start it.
  void unwatch(const HostName& host);
  // Publishes the supervisor's findings in the fleet entry, together with the monitor's own. `is_refused`:
  // the supervisor has decided not to start the app, so the monitor must not either.
  void report(const HostName& host, const std::optional<ServedHost>& served, bool is_refused = false);

  // The rest require a watched app, and do nothing to any other.
  // Asks the runtime whether it runs.
  Result<bool> refresh(Task& task, const Instance& instance);
  Duration time_to_start(const HostName& host) const;
  Status launch(Task& task, const Instance& instance);
  // Makes the first health check of a run on the caller's thread, unless it has passed.
  Status await_health(Task& task, const Instance& instance);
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

  // These require `mutex_`.
  bool needs_attention(const Watched& app) const;
  bool may_step_in(const Watched& app) const;
  void publish(Watched& app);
  void prompt_supervisor(const HostName& host);

  const CurrentWiring& wiring_;
  Heartbeat& heartbeat_;
  Paging& paging_;
  std::atomic<bool> has_store_answered_ = false;
  mutable std::mutex mutex_;
  Waker* agent_ = nullptr;
  std::set<HostName> hosts_to_prompt_;
  // By the newest record: the placement that may run here, or an empty string.
  std::map<HostName, std::string> permitted_;
  std::map<HostName, std::shared_ptr<Watched>> watched_;
  std::vector<std::shared_ptr<Watched>> unwatched_;  // Until their workers have ended.
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
