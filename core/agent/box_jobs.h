// The workers that the agent has for the box as a whole, and their schedules: the watch role, the installer
// of builds, ServiceChecker and CheckResponder.
#pragma once

#include "core/agent/agent_services.h"
#include "core/agent/check_responder.h"
#include "core/agent/job.h"
#include "core/agent/service_checker.h"
#include "sdk/cpp/hooks/builds.h"

namespace rehome {

// Only the main loop may use it, except for note_question(). Its destruction cancels the workers, and waits.
class BoxJobs {
 public:
  explicit BoxJobs(AgentServices& services) : services_(services) {}

  // Says that the view has every record, which the watch role and the installer wait for.
  void note_all_records();
  // For an instance whose record has changed.
  void note_record(const Task& task, const Record& record);
  // Has the installer look at the instance soon.
  void install_for(const HostName& host) { to_install_.insert(host); }
  void note_reload() { checking_services_.prompt(); }
  // Says that the serial has changed, as it does for the question of a dry run.
  void note_question() { may_have_question_ = true; }

  // Starts the workers that are due, and returns the time until it must be called again.
  Duration schedule(bool is_in_live_cut);

 private:
  Duration schedule_watch();
  void fill_install_request(const Config& config, InstallRequest& request);
  Duration schedule_installer();
  Duration schedule_service_checks();
  void schedule_responder();

  AgentServices& services_;
  bool has_all_records_ = false;
  // What the watch role last asked for, and under which wiring. While `watching_` runs, only it uses these.
  std::optional<std::vector<BoxName>> holders_of_interest_;
  std::weak_ptr<Wiring> watched_under_;
  std::set<HostName> to_install_;
  Deadline next_full_install_;
  ServiceChecker service_checker_{services_};    // Only `checking_services_` uses it.
  std::atomic<bool> may_have_question_ = false;  // The serial has changed since the responder last ran.
  CheckResponder responder_{services_};          // Only `responding_` uses it.
  Job watching_;
  Job installing_;
  Job checking_services_;
  Job responding_;
};

}  // namespace rehome
