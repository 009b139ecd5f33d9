// Whether an index accounts for every write to its database file. It does for as long as some connection
// has it in use, since that one's lock keeps out whoever would write past it. Three habits of SQLite show
// that there was no gap: whoever finds the index unused empties it first; only the last of its users deletes
// it; and that one does so after its checkpoint and before it deletes the log.
#pragma once

#include "plugins/data/replica/follower/listener.h"

namespace rehome::replica {

class Session {
 public:
  enum class State { goes_on, closed, in_doubt };
  struct Verdict {
    State state = State::goes_on;
    bool index_may_be_new = false;
  };

  // `in_use` is what a look at the index found, and `events` were taken after that look.
  Verdict judge(bool in_use, const std::vector<Event>& events);

 private:
  // Some may have come after the last look, so the next one judges them again.
  std::vector<Event> last_events_;
};

}  // namespace rehome::replica
