// A live move's deadlines, by this process's monotonic clock. Each runs from when it first saw its state.
#pragma once

#include <unordered_map>

#include "core/config/config.h"

namespace rehome {

// A cut that is held up by something which may pass goes back to preparing, but only so often.
constexpr int64_t max_cuts_given_up = 3;
// How often the record's move has done that, and whether that was its last step.
int64_t cuts_given_up(const Record& record);
bool has_just_given_up_cut(const Record& record);

class MoveClock {
 public:
  struct Limit {
    Duration left;
    std::string reason;  // For when none is left.
  };
  // The nearest deadline at which the move is to be aborted, if it has one.
  std::optional<Limit> nearest_limit(const Record& record, const Deadlines& deadlines);
  // After a cut that was given up: the time until the next may begin. It doubles each time.
  Duration backoff_before_cut(const Record& record, const Deadlines& deadlines);

 private:
  Duration time_since(State state, const Record& record);

  MoveId move_;
  int64_t cuts_given_up_ = 0;
  std::unordered_map<State, std::chrono::steady_clock::time_point> seen_;
};

}  // namespace rehome
