// `rehome migrate`: takes a systemd service from this machine to another, where neither has seen rehome
// before.
//
// The two become boxes of a new deployment. Its store is on the new machine, so that one never depends on the
// old. The old one reaches it over SSH with a key of its own, and so do two forwarded ports that join their
// edges. The old edge then stands in on the service's port.
#pragma once

#include "core/tools/machines/service_setup.h"

namespace rehome {

// What both machines keep about a migration, until it is finished.
struct Migration {
  static constexpr int64_t format = 1;

  // One of the two machines.
  struct End {
    BoxName box;
    Path program;                 // rehome's path there.
    bool is_own_program = false;  // The migration has installed that.
    int64_t edge_port = 0;        // The edge's `peer_listen`, on the loopback.
    REHOME_FIELDS(box, program, is_own_program, edge_port)
  };

  std::string id;
  HostName host;
  ServiceDeclaration service;
  std::string login;    // Of the new machine.
  std::string account;  // Whose authorized_keys have the old machine's key.
  End old_end;
  End new_end;
  bool is_on_old = true;     // Which machine this copy is on.
  bool was_adopted = false;  // Until then the service cannot have left. Only the old machine notes it.
  // Set when `--finish` begins, since that removes the store: the box that keeps the service.
  std::optional<BoxName> final_holder;
  REHOME_FIELDS(id, host, service, login, account, old_end, new_end, is_on_old, was_adopted, final_holder)
};

// Returns nothing if this machine is in no migration.
Result<std::optional<Migration>> read_migration();

// Chooses the names and ports of a new migration, or refuses if either machine has a deployment already.
Refusable<Migration> begin_migration(const Machine& here, const Machine& there, const SshLogin& login,
                                     const ServiceDeclaration& service);

// Adds whatever is left to do before the move. Both machines must outlive `changes`.
Status plan_migration(const Machine& here, const Machine& there, Migration& migration,
                      const ExaminedService& service, bool allows_upgrade, Changes& changes);

// Plans the end: the holder's service is released, the other machine's is masked, and rehome is removed from
// both. `there` is null if the new machine is this one, or is out of reach. Requires Migration::final_holder.
Status plan_finish(const Machine& here, const Machine* there, const Migration& migration, Changes& changes);

// Returns whether `there`, which may be null, is the new machine and still has this migration's store.
Result<bool> has_migration_store(const Machine* there, const Migration& migration);

}  // namespace rehome
