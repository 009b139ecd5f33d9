#pragma once

#include <algorithm>

#include "plugins/lib/pager/problem.h"
#include "rehome/plugin.hpp"

namespace rehome::pager {

// The end of one whole attempt: the pager's timeout, the call's deadline or its cancellation, whichever comes
// first. Every wait of the attempt is made of steps that this allows.
class Deadline {
 public:
  Deadline(const sdk::Call& call, Duration timeout) : call_(&call), end_(Clock::now() + timeout) {}

  Duration left() const { return std::min(Duration(call_->time_left_ms()), own_time_left()); }

  // Throws when the time is up.
  void check() const {
    if (call_->time_left_ms() == 0)
      throw Problem{REHOME_WAIT, REHOME_CODE_CANCELLED, "the call was cancelled, or its deadline passed"};
    if (own_time_left() <= 0ms) throw unavailable("the service did not answer within the `timeout`");
  }

  // Checks, and says how long to wait before checking again. The host does not announce a cancellation, so
  // the steps are short.
  Duration next_step() const {
    check();
    return std::clamp(left(), 1ms, 20ms);
  }

 private:
  using Clock = std::chrono::steady_clock;

  Duration own_time_left() const { return std::chrono::ceil<Duration>(end_ - Clock::now()); }

  const sdk::Call* call_;
  Clock::time_point end_;
};

}  // namespace rehome::pager
