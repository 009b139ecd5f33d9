// A live move's deadlines, by this process's monotonic clock. Each runs from when it first saw its state.
#pragma once

#include "core/config/config.h"

namespace rehome {

class MoveClock {
 public:
  struct Limit {
    Duration left;
    std::string reason;  // For when none is left.
  };
  // The nearest deadline at which the move is to be aborted, if it has one.
  std::optional<Limit> limit_of(const Move& move, const Deadlines& deadlines);

 private:
  Duration time_since(State state, const Move& move);

  MoveId move_;
  std::map<State, std::chrono::steady_clock::time_point> seen_;
};

}  // namespace rehome
