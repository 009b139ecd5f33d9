// Limits the share of its time that an app spends paused for standby copies.
#pragma once

#include <map>
#include <mutex>

#include "sdk/cpp/base/time.h"
#include "sdk/cpp/types/names.h"

namespace rehome::standby {

// Any thread may use it.
class PauseBudget {
 public:
  // An app runs for this many times the length of a pause before the next. That is 1% on average, and so at
  // most 2% of any period that has two pauses in it.
  static constexpr int64_t rest_per_pause = 100;

  void charge(const HostName& host, Duration paused);
  // For a round that failed after `elapsed`, and so did not say how long it paused the app.
  void charge_failed_round(const HostName& host, Duration elapsed);
  // The time until the next copy may begin.
  Duration rest_left(const HostName& host);
  void forget(const HostName& host);

 private:
  struct Account {
    Deadline rest;
    std::optional<Duration> last_pause;
  };

  std::mutex mutex_;
  std::map<HostName, Account> accounts_;
};

}  // namespace rehome::standby
