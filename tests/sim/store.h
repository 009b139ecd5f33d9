// The stores, in memory, and the network between them and the boxes.
#pragma once

#include <map>

#include "sdk/cpp/plugin/provider.h"
#include "tests/sim/machine/scheduler.h"

namespace rehome::sim {

// Error text that a real store might give, and which must stay in the log.
constexpr const char* raw_error = "RAW-ERROR-TEXT";

struct Store {
  struct Object {
    std::string bytes;
    std::string version;     // Empty: absent.
    bool came_late = false;  // Its writer had given up on it, or died.
  };

  // By URL and key, with a space between.
  std::map<std::string, Object> objects;
  // A process that is listed reads these in place of `objects`, and no fault strikes it.
  std::map<const Process*, std::map<std::string, Object>> snapshots;
  // Until then, an object of an evicted copy may be stored with a wrong bit.
  Micros spoils_evicted_until{0};
  int64_t last_version = 0;
  Micros longest_trip = 1ms;
  int writes_on_their_way = 0;
  int64_t writes_sent = 0;
  // The number of each process's newest write that took effect, and did more than prepare a move.
  std::map<const Process*, int64_t> newest_write;
};

void provide_store(Provider& provider);

}  // namespace rehome::sim
