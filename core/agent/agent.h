// The agent: its passes decide which instances need a turn, and give each a thread for it.
#pragma once

#include "core/agent/check_responder.h"
#include "core/agent/data_dir_lock.h"
#include "core/agent/role_runner.h"
#include "core/agent/service_checker.h"
#include "core/agent/store_prover.h"

namespace rehome {

class Agent {
 public:
  // Takes the lock on data_dir, and the box's name. Nothing runs yet.
  static Result<std::unique_ptr<Agent>> join(CurrentWiring& current_wiring);

  Agent(CurrentWiring& current_wiring, std::unique_ptr<DataDirLock> lock, const DiskId& disk);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent();

  // Makes passes until `stop`, or until another disk takes the box's name. Apps are left running.
  Status run(const std::stop_token& stop);

  // Gives everything a turn, as the current_wiring has a new wiring. Any thread may call it.
  void apply_reload();

  // Any thread may call these three.
  std::string metrics() const { return services_.vitals.metrics(services_); }
  std::vector<std::string> problems() const { return services_.vitals.problems(services_); }
  bool is_turning() const { return services_.vitals.is_turning(); }

 private:
  class Job;
  struct Host;

  // Wakes it, too.
  Host& host(const HostName& name);
  void watch_serial(const std::stop_token& stop);
  void restart_serial_watcher();
  void on_record_changed(const Record& record);
  Status read_records(Task& task);
  Status load_local_state(Task& task);
  bool is_in_live_cut() const;
  void pass(Task& task);
  Duration schedule();
  Duration schedule_watch();
  Duration schedule_installer();
  Duration schedule_service_checks();
  void schedule_responder();

  std::unique_ptr<DataDirLock> data_dir_lock_;
  AgentServices services_;
  Waker waker_;
  Deadline next_standby_check_;
  Deadline relist_at_{Task::no_deadline};
  std::atomic<bool> store_changed_ = true;
  std::atomic<bool> rewired_ = false;
  std::atomic<bool> is_in_live_move_ = false;
  std::atomic<int> pages_of_records_ = 1;
  std::map<std::string, std::string> stamps_;  // By key: of the records as they were last read.
  std::map<HostName, Record> records_;
  bool has_listed_ = false;
  std::unique_ptr<Job> watching_;
  // What the watch role last asked for, and under which wiring. Its job's alone, while that runs.
  std::optional<std::vector<BoxName>> holders_of_interest_;
  std::weak_ptr<Wiring> watched_under_;
  std::unique_ptr<Job> installing_;
  std::set<HostName> to_install_;  // Whose records have changed since the installer saw them.
  Deadline next_full_install_;
  ServiceChecker service_checker_{services_};
  std::unique_ptr<Job> checking_services_;
  std::atomic<bool> may_have_question_ = false;  // The serial has changed since the responder last looked.
  CheckResponder responder_{services_};
  std::unique_ptr<Job> responding_;
  std::map<HostName, std::unique_ptr<Host>> hosts_;
  std::map<HostName, Host*> awake_;  // All but those with nothing to do until they are prompted.
  StoreProver prover_{services_.wiring, services_.heartbeat, services_.disk_id};
  std::jthread watcher_;
};

}  // namespace rehome
