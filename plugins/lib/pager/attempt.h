#pragma once

#include <optional>
#include <string>

#include <algorithm>
#include "plugins/lib/pager/clock.h"
#include "rehome/plugin.h"
#include "rehome/plugin.hpp"

namespace rehome::pager {

// Thrown by any step of a start or a delivery that cannot go on. It becomes the call's answer.
struct Problem {
  rehome_outcome outcome = REHOME_WAIT;
  rehome_code code = REHOME_CODE_UNAVAILABLE;
  std::string reason;  // Anyone may see it, so it holds no URL and nobody else's words.
  std::string cause;   // What the system or the service said. It stays on this box.
  std::optional<Duration> retry_after;
};

// For what may pass by itself.
inline Problem unavailable(std::string reason, std::string cause = "") {
  return {REHOME_WAIT, REHOME_CODE_UNAVAILABLE, std::move(reason), std::move(cause)};
}

// For what somebody has to mend.
inline Problem invalid(std::string reason, std::string cause = "") {
  return {REHOME_FAIL, REHOME_CODE_INVALID, std::move(reason), std::move(cause)};
}

inline Problem forbidden(std::string reason, std::string cause = "") {
  return {REHOME_FAIL, REHOME_CODE_FORBIDDEN, std::move(reason), std::move(cause)};
}

// Reads the answer to a page that has been sent in full. Without one, the service may or may not have it.
template <class Read>
auto awaiting_answer(Read read) {
  try {
    return read();
  } catch (Problem& problem) {
    if (problem.code != REHOME_CODE_CANCELLED) problem.outcome = REHOME_UNKNOWN;
    throw;
  }
}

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
