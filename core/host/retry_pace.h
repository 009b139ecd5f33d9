// When to try again what keeps failing.
#pragma once

#include <algorithm>

#include "sdk/cpp/base/time.h"

namespace rehome {

// The waits double from a quarter of a second to half a minute.
class RetryPace {
 public:
  bool is_due() const { return next_try_.passed(); }
  void note_failure() {
    wait_ = std::clamp<Duration>(2 * wait_, 250ms, 30s);
    next_try_ = Deadline(wait_);
  }
  void note_success() { wait_ = 0ms; }

 private:
  Duration wait_ = 0ms;
  Deadline next_try_;
};

}  // namespace rehome
