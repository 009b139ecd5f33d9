// What the landing keeps in mind between its calls in a move.
#pragma once

#include <set>

#include "plugins/lib/role/move_memory.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"
#include "sdk/internal/store/lease.h"

namespace rehome::landing {

struct LandingMemory {
  // An agent that restarts may start the app once more, and soaks it from the beginning.
  bool has_started_app = false;
  std::optional<Deadline> soak;  // From when requests reached it.
  int64_t soaked_pid = 0;        // Of a service, at the last check of the soak.
  // The app has been seen to use the databases that it used on the source. Until `first_requests` has passed,
  // it may still wait for a request to make it.
  bool uses_its_data = false;
  Deadline first_requests;
  SeenLease lease;
  // A seal grows with the data, and copying it across the ABI for each item would lengthen the pause. So the
  // items that this plugin last served itself are sent none, and take the request from here.
  std::set<std::string, std::less<>> own_items;
  int64_t wiring = 0;  // Under which those were served.
  const ItemRequest* lent = nullptr;
};

inline LandingMemory& memory_of(const Call& call, const Record& record) {
  return call.state<MoveMemory<LandingMemory>>().of(record);
}

}  // namespace rehome::landing
