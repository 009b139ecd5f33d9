#include "plugins/features/standby/pause_budget.h"

#include <algorithm>

namespace rehome::standby {

void PauseBudget::charge(const HostName& host, Duration paused) {
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[host];
  account = {Deadline(account.rest.left() + paused * rest_per_pause), paused};
}

void PauseBudget::charge_failed_round(const HostName& host, Duration elapsed) {
  constexpr Duration assumed_first_pause = 1s;
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[host];
  const Duration paused = std::min(elapsed, account.last_pause.value_or(assumed_first_pause));
  account.rest = Deadline(account.rest.left() + paused * rest_per_pause);
}

Duration PauseBudget::rest_left(const HostName& host) {
  const std::lock_guard lock(mutex_);
  return accounts_[host].rest.left();
}

void PauseBudget::forget(const HostName& host) {
  const std::lock_guard lock(mutex_);
  accounts_.erase(host);
}

}  // namespace rehome::standby
