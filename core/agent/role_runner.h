// Plays this box's part in one instance's moves: calls its roles, stores their reports, and writes the
// transitions that they propose.
#pragma once

#include "core/agent/keeper.h"
#include "sdk/model/hooks/roles.h"

namespace rehome {

struct Duty {
  const RoleHook* role;
  Part part;
};

// What the record asks of `box`, in the order of doing it.
std::vector<Duty> duties_of(const Record& record, const BoxName& box);

// For one thread at a time.
class RoleRunner {
 public:
  RoleRunner(Station& station, HostName host, Keeper& keeper)
      : station_(station), host_(std::move(host)), keeper_(keeper) {}

  // Gives the time until the next turn, if one is needed unprompted.
  Duration turn(Task& task);
  // Whether the last turn ended in a failure, which only the record or time can make worth repeating.
  bool has_failed() const { return failed_; }

 private:
  // These two say whether to go round again at once.
  Result<bool> step(Task& task);
  Result<bool> perform(Task& task, const Record& record, const Duty& duty);
  Status settle(Task& task, const Record& record, const std::string& operation, const RoleHook& role);
  Result<RoleRequest> request_for(Task& task, const Record& record) const;
  Result<RoleAnswer> ask(Task& task, const RoleHook& role, const RoleRequest& request);
  Status publish(Task& task, Report report);
  Status propose(Task& task, const Record& record, Part part, const Proposal& proposal);
  Status forget_reports(Task& task, const std::string& operation) const;

  Station& station_;
  HostName host_;
  Keeper& keeper_;
  std::string operation_;
  std::map<Part, std::optional<Report>> stored_;  // Of `operation_`, once read or written.
  std::set<std::string> told_unarmed_;
  bool active_ = false;
  bool held_up_ = false;
  bool failed_ = false;
  Backoff retries_{100ms, 5s};
};

}  // namespace rehome
