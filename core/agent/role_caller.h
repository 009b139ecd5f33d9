// Calls a role for one instance on this box, if the role is armed.
#pragma once

#include "core/agent/agent_services.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {

class RoleCaller {
 public:
  RoleCaller(AgentServices& services, HostName host) : services_(services), host_(std::move(host)) {}

  Result<RoleRequest> request_for(Task& task, const Record& record) const;
  Result<RoleAnswer> ask(Task& task, const RoleHook& role, const RoleRequest& request);

  struct OldJournal {
    std::string operation;
    const RoleHook* role;
  };
  // Those of operations that the record no longer shows.
  Result<std::vector<OldJournal>> old_journals(const Record& record) const;
  // Waits unless the role has removed the journal. Call it under the host's lock.
  Status settle(Task& task, const Record& record, const OldJournal& old);

 private:
  Status check_guard(Task& task, const RoleHook& role, const RoleRequest& request);
  Status sync_earlier_steps(const Instance& instance) const;

  AgentServices& services_;
  HostName host_;
  std::map<std::string, std::string> told_unarmed_;  // By role: in which operation.
  MoveId guarded_in_;                                // The last move in which the guard was found in place.
  bool has_ended_well_ = false;                      // The last call. One by an earlier agent may not have.
};

struct AssignedRole {
  const RoleHook* hook;
  Part part;
};

// In the order of doing them.
std::vector<AssignedRole> assigned_roles(const Record& record, const BoxName& box);

}  // namespace rehome
