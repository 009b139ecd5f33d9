// Works out which roles a record assigns to this box, and calls them with the checks that must come before
// each call. RoleRunner and LiveCut use it. sdk/cpp/hooks/roles.h has the contract of a role.
#pragma once

#include "core/agent/agent_services.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {

struct AssignedRole {
  const RoleHook* hook;
  Part part;  // The part that it reports as. The rollback role reports as the source or the target.
};

// Returns the roles in the order in which they must be called, or none if the box takes no part.
std::vector<AssignedRole> assigned_roles(const Record& record, const BoxName& box);

// Calls roles for one instance. Not thread-safe.
class RoleCaller {
 public:
  RoleCaller(AgentServices& services, HostName host) : services_(services), host_(std::move(host)) {}

  // Returns a request with the record and the instance as this box has it. The caller adds the reports.
  Result<RoleRequest> request_for(Task& task, const Record& record) const;
  // Calls the role once. If the role is not armed, the result is a wait with Code::not_wired. Before a move
  // stops the app, it also checks that the instance has one directory, that a service has its guard, and that
  // the target can run the app. Unless the previous call ended well, it first syncs what that call may have
  // renamed.
  Result<RoleAnswer> ask(Task& task, const RoleHook& role, const RoleRequest& request);

  struct OldJournal {
    std::string operation;
    const RoleHook* role;
  };
  // Returns the journals on this box's disk of operations that the record no longer shows.
  Result<std::vector<OldJournal>> old_journals(const Record& record) const;
  // Asks the role to clean up after that operation. The result is a wait unless the role has removed the
  // journal. Requires the host's lock.
  Status settle(Task& task, const Record& record, const OldJournal& old);

 private:
  Status check_guard(Task& task, const RoleHook& role, const RoleRequest& request);
  Status sync_earlier_steps(const Instance& instance) const;

  AgentServices& services_;
  HostName host_;
  // By role: the operation in which it was logged as not armed, so that this is logged only once.
  std::map<std::string, std::string> told_unarmed_;
  MoveId guarded_in_;  // The last move in which the guard was found in place.
  // Whether the last call succeeded with nothing to wait for. It begins false, because the previous agent's
  // last call may not have.
  bool has_ended_well_ = false;
};

}  // namespace rehome
