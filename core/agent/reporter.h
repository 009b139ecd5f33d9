// All that a box tells others of its part in one operation: reports, events, and the serial. None of it
// leaves the box before `flush`, so that a live move's pause need not wait for it.
#pragma once

#include "core/agent/agent_services.h"

namespace rehome {

class Reporter {
 public:
  Reporter(AgentServices& services, HostName host) : services_(services), host_(std::move(host)) {}

  const std::string& operation() const { return operation_; }
  // Removes the reports of the operation that it leaves.
  Status switch_to(Task& task, const std::string& operation);
  Status remove_reports(Task& task, const std::string& operation) const;

  // What the store is known to hold.
  Result<std::optional<Report>> stored(Task& task, Part part);
  // Of each part that has one, stored or not.
  std::vector<Report> newest() const;

  void add(const Report& report);
  // Of a write that may have left the serial as it was.
  void add(const std::vector<Event>& events);
  Status flush(Task& task);

 private:
  Status publish(Task& task, Report report);

  AgentServices& services_;
  HostName host_;
  std::string operation_;
  std::map<Part, std::optional<Report>> stored_;  // Once read or written.
  std::map<Part, Report> unpublished_;
  std::vector<Event> events_;
  bool has_news_ = false;
  bool has_new_phase_ = false;
};

}  // namespace rehome
