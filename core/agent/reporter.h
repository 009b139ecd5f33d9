// Buffers all that this box tells others about its part in one instance's operation, which is a move or a
// staging: its roles' reports, the events of its transitions, and the bump of the store's serial that wakes
// other agents. Nothing leaves the box before flush(), so that the pause of a live move need not wait for it.
// Each RoleRunner has one.
#pragma once

#include "core/agent/agent_services.h"

namespace rehome {

// Not thread-safe.
class Reporter {
 public:
  Reporter(AgentServices& services, HostName host) : services_(services), host_(std::move(host)) {}

  // The id of the operation that the reports are about, or an empty string.
  const std::string& operation() const { return operation_; }
  // If `operation` is another one, drops the buffered reports and deletes the stored ones of the last. The
  // reports of a move that `is_one_of_many` do not wait for the fleet entry, and are refreshed only once in a
  // heartbeat.
  Status switch_to(Task& task, const std::string& operation, bool is_one_of_many);
  // Deletes this box's reports and progress for an operation from the store, and its source facts.
  // Idempotent.
  Status remove_reports(Task& task, const std::string& operation) const;

  // Returns this box's report as the store has it. It is read only once, and again after a failed write.
  Result<std::optional<Report>> stored(Task& task, Part part);
  // Returns this box's newest known report for each part, whether buffered or stored.
  std::vector<Report> newest() const;

  // Buffers the report, in place of any earlier one of its part.
  void add(const Report& report);
  // Buffers the events of a write to the record. That write may not have bumped the serial, so flush() will.
  void add(const std::vector<Event>& events);
  // Queues the events, writes the reports, and bumps the serial if anything is new. After an error, the
  // reports that were not written stay buffered.
  Status flush(Task& task);

 private:
  Status publish(Task& task, Report report);

  AgentServices& services_;
  HostName host_;
  std::string operation_;
  std::map<Part, std::optional<Report>> stored_;  // Has a part once its report has been read or written.
  std::map<Part, Report> unpublished_;
  std::vector<Event> events_;
  bool is_one_of_many_ = false;
  bool has_news_ = false;       // The serial needs a bump.
  bool has_new_phase_ = false;  // The fleet entry needs a refresh.
};

}  // namespace rehome
