// Carries out a Record::restart for InstanceSupervisor. `begin` holds the instance's requests and stops the
// app, or has builds.upgrade change its build. The supervisor then starts an app that is down, under all the
// usual rules. `finish` lets the requests go on, and writes the outcome into the record.
#pragma once

#include "core/agent/agent_services.h"
#include "sdk/cpp/hooks/upgrades.h"

namespace rehome {

inline bool is_upgrade_hold(std::string_view hold) { return hold.starts_with(restart_prefix); }

// All methods require the host's lock. None of them can be cancelled, because each has the app down.
class RestartRunner {
 public:
  RestartRunner(AgentServices& services, HostName host) : services_(services), host_(std::move(host)) {}

  // Returns whether the record has a restart that this agent has not begun.
  bool is_due(const Record& record) const {
    return record.is_restarting() && (!ended_ || ended_->id != record.restart->id);
  }
  // Requires `is_due`, and a row that is not held. After an error the row may be held, and `settle_upgrade`
  // takes over.
  Status begin(const Task& turn, const Record& record, const Instance& instance);
  // Requires `is_due`. Ends a request that the supervisor has dealt with itself, such as one to sleep.
  void conclude(const Record& record, const Status& outcome, const std::string& remark);
  // Ends an upgrade that was interrupted, and releases its hold. It needs no store.
  Status settle_upgrade(const Task& turn, const Instance& instance);
  // Call it after each turn that was not cancelled, with that turn's result. After an error, call it again.
  Status finish(const Task& turn, const Status& supervised);

 private:
  Status check_could_start(Task& task, const Record& record, const Instance& instance) const;
  Status stop(Task& task, const Record& record, const Instance& instance);
  Status upgrade(Task& task, const std::optional<Record>& record, const Instance& instance);
  void await_start(const Instance& instance, const MoveMoment& moment);
  Status resume(Task& task, const Status& supervised);
  void fail(const std::string& reason);
  Status write_outcome(Task& task);

  AgentServices& services_;
  HostName host_;
  std::optional<Restart> ended_;       // The last restart, with its outcome so far.
  bool is_unwritten_ = false;          // The record does not have that outcome yet.
  std::optional<MoveMoment> stopped_;  // Set while the app is to be started, and its requests are held.
  // These two are for a plain restart.
  std::optional<Stopwatch> pause_;
  std::string last_build_;
};

}  // namespace rehome
