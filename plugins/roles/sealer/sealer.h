// The sealer role: sends rounds ahead, seals the stopped instance, and clears both away afterwards.
#pragma once

#include "plugins/lib/role/move_memory.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/sealer/round_pacer.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"
#include "sdk/internal/store/lease.h"

namespace rehome::sealer {

struct SealerMemory {
  RoundPacer pacer;
  // Once the cut may begin. They save the pause a large journal's reading and writing, and a round trip.
  std::optional<Sender::Reservation> last_round;
  SeenLease lease;
};

inline SealerMemory& memory_of(const Call& call, const Record& record) {
  return call.state<MoveMemory<SealerMemory>>().of(record);
}

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request);

}  // namespace rehome::sealer
