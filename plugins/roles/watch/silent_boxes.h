// Which boxes have gone silent, for one listing a look however many instances there are.
#pragma once

#include <map>

#include "sdk/cpp/plugin/call.h"

namespace rehome::watch {

struct Silence {
  Time since;  // The box's last heartbeat.
  // This box has itself seen the entry stand still. After an outage of the store every entry is old, and a
  // box whose clock is behind always writes old ones.
  bool witnessed = false;
};
using Silences = std::map<BoxName, Silence>;

class SilentBoxTracker {
 public:
  Result<Silences> poll(Call& call);

 private:
  struct Seen {
    std::string stamp;
    Duration unchanged_for = 0ms;
    std::optional<Time> last_heartbeat;  // Once the entry has been read.
  };

  std::map<BoxName, Seen> seen_;
  std::optional<std::chrono::steady_clock::time_point> last_poll_;
};

}  // namespace rehome::watch
