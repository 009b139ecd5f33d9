// Puts one instance to sleep and takes it out again, for InstanceSupervisor. It keeps the note on disk, the
// list of sleepers and the router in step. The start itself is the supervisor's, under all the usual rules.
#pragma once

#include "core/agent/agent_services.h"

namespace rehome {

// All methods require the host's lock.
class SleepRunner {
 public:
  SleepRunner(AgentServices& services, HostName host) : services_(services), host_(std::move(host)) {}

  // Reads the note. Call it at the start of each turn. A note that has no row is removed.
  Status load(const std::optional<Row>& row);
  // Set while the instance sleeps.
  const std::optional<SleepNote>& note() const { return note_; }
  bool is_evicted() const { return note_ && note_->phase == SleepPhase::evicted; }
  // For a record that says that the instance is evicted, whatever this disk says.
  void take_as_evicted(const Record& record);

  // The instance does not count as idle for the time from now.
  void note_activity() { since_activity_.emplace(); }
  // Puts a running instance to sleep if it has been idle for long enough. Otherwise returns the time until it
  // may be. `is_ordered` says that an operator has asked for it; it then fails if it cannot be done. `served`
  // gives the revision and the size for the note.
  Result<Duration> sleep_if_idle(const Task& turn, const Instance& instance, const ServedHost& served,
                                 bool is_ordered = false);
  // For an instance with a note, whose app is not running. `revision` is given once the start check has been
  // made and the settings have been rendered for that record.
  Status stay_asleep(Task& task, const Row& row, const Instance& instance, std::optional<int64_t> revision);

  // For a wake that finds all ports in use. Returns whether it should be left for the router or the timer to
  // ask again, since another instance may fall asleep. That lasts for the app's `health.timeout`.
  bool may_wait_for_port(const Instance& instance);
  // The instance's requests are held from the first until the last of these. `remove_note` comes in between,
  // before the start. If the wake has failed and the app is not running, the instance sleeps again.
  void begin_wake(const Instance& instance);
  Status remove_note();
  // Makes that durable. It may wait until the app is starting, but must come before any request reaches it.
  Status sync_removal() const;
  void end_wake(const Task& turn, const Instance& instance, const Status& woken);
  // Ends the consequences of a failed wake, once the app is healthy.
  void note_healthy();
  // For an instance that stops sleeping without a wake. The note of an evicted one is kept.
  Status forget();

 private:
  Status fall_asleep(Task& task, const Row& row, const Instance& instance, const ServedHost& served);
  Status save(Task& task, const Row& row, SleepNote note);
  Status sleep_again(Task& task, const Instance& instance, const std::string& failure);
  void back_off(const std::string& failure, bool is_running);
  void unlist();

  AgentServices& services_;
  HostName host_;
  std::optional<SleepNote> note_;
  std::optional<SleepNote> before_wake_;
  std::optional<Stopwatch> since_activity_{std::in_place};  // Unset if only requests count.
};

}  // namespace rehome
