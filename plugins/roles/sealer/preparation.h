// What the sealer keeps in mind while a live move prepares.
#pragma once

#include "plugins/lib/role/move_memory.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/sealer/pace.h"
#include "sdk/internal/store/lease.h"

namespace rehome::sealer {

struct Preparation {
  Pace pace;
  // Once the cut may begin. They save the pause a large journal's reading and writing, and a round trip.
  std::optional<Sender::Reservation> last_round;
  SeenLease lease;
};

inline Preparation& preparation_of(const Call& call, const Record& record) {
  return call.state<MoveMemory<Preparation>>().of(record);
}

}  // namespace rehome::sealer
