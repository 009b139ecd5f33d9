// Finds, for the watch role, the boxes whose agents have stopped sending heartbeats. It costs one listing of
// the fleet for each pass, however many instances there are.
#pragma once

#include <map>

#include "sdk/cpp/plugin/context.h"

namespace rehome::watch {

// A box whose last heartbeat is older than `silent_after`.
struct Silence {
  Time since;  // The box's last heartbeat.
  // This box has itself seen the fleet entry stay the same over several polls. Age alone proves little: after
  // an outage of the store every entry is old, and a box whose clock is behind always writes old ones.
  bool witnessed = false;
};
using Silences = std::map<BoxName, Silence>;

// Remembers the fleet entries between polls. It is not thread-safe.
class SilentBoxTracker {
 public:
  // Returns the other boxes that are silent now. After an error, the tracker is as it was before.
  Result<Silences> poll(Call& call);

 private:
  struct Seen {
    std::string stamp;  // From the listing. It changes when the entry is rewritten.
    Duration unchanged_for = 0ms;
    std::optional<Time> last_heartbeat;  // Empty until the entry has been read.
  };

  std::map<BoxName, Seen> seen_;
  std::optional<std::chrono::steady_clock::time_point> last_poll_;
};

}  // namespace rehome::watch
