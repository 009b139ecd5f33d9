// The sealer role, which runs on the source box that has the data. What it does in each state:
//
//   no move             Sends one round for each `move stage`.
//   preparing           Sends rounds while the app serves, until the cut may begin. Live moves only.
//   sealing             Sets the tombstone, sends the last round, and writes the seal.
//   sealed to probing   Reports the tombstone. An offline move also checks that the data is unchanged.
//   open                Audits a live move's data, and a parked copy that looks changed.
//   finishing           Lifts the tombstone, and removes the staged objects.
//   reverting           The same, provided that the source still has its data.
//   rolling_back        Keeps the seal in the store until the source serves again, and then does the same.
#pragma once

#include "plugins/lib/role/move_memory.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/sealer/round_pacer.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/store/lease.h"

namespace rehome::sealer {

// What the sealer keeps in memory while a live move prepares. It is lost when the agent restarts.
struct SealerMemory {
  RoundPacer pacer;
  // These two are set once the cut may begin. They keep the reading and writing of a large journal, and one
  // round trip to the store, out of the pause.
  std::optional<Sender::Reservation> last_round;
  SeenLease lease;
};

// The record must have a move, and the caller must hold the host's lock.
inline SealerMemory& memory_of(const Call& call, const Record& record) {
  return call.state<MoveMemory<SealerMemory>>().of(record);
}

// Provides the hook `sealer`. The plugin's state must be a MoveMemory<SealerMemory>.
Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request);

}  // namespace rehome::sealer
