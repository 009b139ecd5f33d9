// The agent: the long-running process on each box, which `rehome agent` starts. Its main loop waits for a
// change in the store, reads the records that have changed, and starts a turn for each instance that needs
// one. A turn is one run of a worker, on a thread of its own.
//
// Each instance has three workers: InstanceSupervisor keeps the app as its record says, RoleRunner does this
// box's part in a move, and StandbyCopies updates the standby copy. A sleeping instance has none, until its
// record changes or WakeQueue wakes it. BoxJobs has the workers of the box as a whole, and AgentServices what
// they all share.
#pragma once

#include "core/agent/agent_status.h"
#include "core/agent/box_jobs.h"
#include "core/agent/data_dir_lock.h"
#include "core/agent/plugin_services.h"
#include "core/agent/role_runner.h"
#include "core/agent/store_move_follower.h"
#include "core/agent/store_prover.h"
#include "core/agent/supervisors.h"
#include "core/agent/wake_queue.h"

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
  struct Host;

  // Returns the instance's workers, which it creates if need be, and adds them to `active_`.
  Host& host(const HostName& name);
  void watch_serial(const std::stop_token& stop);
  void restart_serial_watcher();
  void on_record_read(Task& task, const Record& record);
  bool can_sleep_on(Task& task, const Record& record);
  void on_record_changed(const Record& record);
  void list_records(Task& task);
  void read_own_moves(Task& task);
  void follow_store(Task& task);
  Status load_local_state(Task& task);
  bool is_in_live_cut() const;
  void find_sleepers_that_need_turn(const Task& task);
  void follow_reload(Task& task);
  void follow_sleepers();
  void pass(Task& task);
  void retire_idle_workers();
  // Starts the turns that are due, and returns the time until it must be called again.
  Duration schedule();

  // Only the main loop's thread uses a member, unless it is atomic, thread-safe, or says otherwise.
  std::unique_ptr<DataDirLock> data_dir_lock_;
  AgentServices services_;
  StandbyCopies standby_{services_};
  AgentStatus status_{services_, standby_};
  Supervisors supervisors_{services_};
  WakeQueue wakes_;
  std::optional<BoxJobs> box_jobs_{std::in_place, services_};
  Deadline next_standby_check_;
  Deadline list_at_;           // When a listing of the records is due.
  Deadline earliest_listing_;  // Listings of many records are spaced out.
  bool has_listed_ = false;
  SleeperCheck needs_turn_;
  std::atomic<bool> store_changed_ = true;
  std::atomic<bool> rewired_ = false;
  std::atomic<bool> is_in_live_move_ = false;
  std::map<HostName, std::unique_ptr<Host>> hosts_;
  std::map<HostName, Host*> active_;  // All hosts but those with nothing to do until they are prompted.
  // Sleeping instances that need a turn. Only a few get workers at a time, since there may be very many.
  std::set<HostName> backlog_;
  StoreProver prover_{services_.wiring, services_.heartbeat, services_.disk_id};
  PluginServices plugin_services_{services_.wiring};
  StoreMoveFollower store_move_{services_.wiring, services_.main_loop};
  std::jthread watcher_;  // Runs watch_serial().
};

}  // namespace rehome
