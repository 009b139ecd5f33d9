// The agent: the long-running process on each box, which `rehome agent` starts. Its main loop waits for a
// change in the store, reads the records that have changed, and starts a turn for each instance that needs
// one. A turn is one run of a worker, on a thread of its own.
//
// Each instance has three workers: InstanceSupervisor keeps the app as its record says, RoleRunner does this
// box's part in a move, and StandbyCopies updates the standby copy. The box as a whole has four more: the
// watch role, the installer of builds, ServiceChecker and CheckResponder. AgentServices has what they all
// share.
#pragma once

#include "core/agent/agent_status.h"
#include "core/agent/check_responder.h"
#include "core/agent/data_dir_lock.h"
#include "core/agent/plugin_services.h"
#include "core/agent/role_runner.h"
#include "core/agent/service_checker.h"
#include "core/agent/store_move_follower.h"
#include "core/agent/store_prover.h"

namespace rehome {

class Agent {
 public:
  // Takes the lock on data_dir, starts to monitor the apps, and claims the box's name in the fleet. Fails if
  // another agent has the lock, another disk has the name, or a clone of this machine is running. A store
  // that is out of reach is not an error, so that the apps are still supervised. `current_wiring` must
  // outlive the agent.
  static Result<std::unique_ptr<Agent>> join(CurrentWiring& current_wiring);

  // Use join() instead.
  Agent(CurrentWiring& current_wiring, std::unique_ptr<DataDirLock> lock, const DiskId& disk);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  // Cancels all turns and waits for them. Apps are left running.
  ~Agent();

  // Runs the main loop until `stop`, or until has_store_moved(). Fails if another disk takes the box's name.
  Status run(const std::stop_token& stop);

  // Any thread may call the rest.

  // Call this after CurrentWiring::reload() has succeeded. It publishes the fleet entry, and prompts the
  // supervisors and role runners so that they use the new wiring. Returns warnings for the operator.
  Problems apply_reload();
  // See AgentStatus.
  std::string metrics() const { return status_.metrics(); }
  std::vector<std::string> problems() const { return status_.problems(); }
  // Whether the agent has to be started anew, to use the store's new address.
  bool has_store_moved() const { return store_move_.has_moved(); }
  // Whether the main loop is still making progress.
  bool is_turning() const { return status_.is_loop_alive(); }

 private:
  class Job;
  struct Host;

  // Returns the instance's workers, which it creates if need be, and adds them to `awake_`.
  Host& host(const HostName& name);
  void watch_serial(const std::stop_token& stop);
  void restart_serial_watcher();
  void on_record_changed(const Record& record);
  Status read_records(Task& task);
  Status load_local_state(Task& task);
  bool is_in_live_cut() const;
  void pass(Task& task);
  // These start the turns that are due. Each Duration is the time until the function must be called again.
  Duration schedule();
  Duration schedule_watch();
  Duration schedule_installer();
  Duration schedule_service_checks();
  void schedule_responder();

  // Only the main loop's thread uses a member, unless it is atomic, thread-safe, or says otherwise.
  std::unique_ptr<DataDirLock> data_dir_lock_;
  AgentServices services_;
  StandbyCopies standby_{services_};
  AgentStatus status_{services_, standby_};
  Waker waker_;
  Deadline next_standby_check_;
  Deadline relist_at_{Task::no_deadline};  // When to retry after the records could not be read.
  std::atomic<bool> store_changed_ = true;
  std::atomic<bool> rewired_ = false;
  std::atomic<bool> is_in_live_move_ = false;
  std::atomic<int> pages_of_records_ = 1;      // How many requests it takes to list the records.
  std::map<std::string, std::string> stamps_;  // By key: each record's stamp when it was last read.
  std::map<HostName, Record> records_;
  bool has_listed_ = false;
  std::unique_ptr<Job> watching_;
  // What the watch role last asked for, and under which wiring. While `watching_` runs, only it uses these.
  std::optional<std::vector<BoxName>> holders_of_interest_;
  std::weak_ptr<Wiring> watched_under_;
  std::unique_ptr<Job> installing_;
  std::set<HostName> to_install_;  // The hosts whose records have changed since the installer saw them.
  Deadline next_full_install_;
  ServiceChecker service_checker_{services_};  // Only `checking_services_` uses it.
  std::unique_ptr<Job> checking_services_;
  std::atomic<bool> may_have_question_ = false;  // The serial has changed since the responder last ran.
  CheckResponder responder_{services_};          // Only `responding_` uses it.
  std::unique_ptr<Job> responding_;
  std::map<HostName, std::unique_ptr<Host>> hosts_;
  std::map<HostName, Host*> awake_;  // All hosts but those with nothing to do until they are prompted.
  StoreProver prover_{services_.wiring, services_.heartbeat, services_.disk_id};
  PluginServices plugin_services_{services_.wiring};
  StoreMoveFollower store_move_{services_.wiring, waker_};
  std::jthread watcher_;  // Runs watch_serial().
};

}  // namespace rehome
