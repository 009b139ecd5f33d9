// The deadlines of a live move, and the backoff between attempts at its cut. The agent uses these to decide
// when to abort a move.
//
// The cut is the part of a live move that begins with stopping the app. If it stalls early, the source gives
// it up: the move returns from `stopping` to `preparing`, and the app serves again.
#pragma once

#include <unordered_map>

#include "core/config/config.h"

namespace rehome {

// How often one move may give up its cut. The next cut that stalls aborts the move.
constexpr int64_t max_cuts_given_up = 3;

// Returns how often the move in flight has given up its cut, or 0 if there is no move.
int64_t cuts_given_up(const Record& record);

// Returns whether the last step of the move in flight was to give up its cut.
bool has_just_given_up_cut(const Record& record);

// Times the moves of one instance. Not thread-safe.
//
// It uses this process's monotonic clock, because the clocks of other boxes are not trusted. Each deadline
// runs from the first call that it applies to, so a restart of the agent starts it again.
class MoveClock {
 public:
  // The time left until a deadline.
  struct Limit {
    Duration left;
    std::string reason;  // The reason to give for the abort, once `left` is zero.
  };

  // Returns the nearest deadline at which the move is to be aborted, or nothing if the move is not one that
  // aborts automatically. Requires a move in flight.
  std::optional<Limit> nearest_limit(const Record& record, const Deadlines& deadlines);

  // Returns how long the source must still wait before the next cut. That is zero unless the move has just
  // given one up. The backoff doubles with each cut that is given up.
  Duration backoff_before_cut(const Record& record, const Deadlines& deadlines);

 private:
  // Returns the time since the first call with this `state`, in the current move and cut.
  Duration time_since(State state, const Record& record);

  MoveId move_;
  int64_t cuts_given_up_ = 0;
  std::unordered_map<State, std::chrono::steady_clock::time_point> seen_;
};

}  // namespace rehome
