#include "plugins/features/standby/pacing.h"

#include <algorithm>

namespace rehome::standby {
namespace {

constexpr int copies_between_tries = 10;

}  // namespace

void PauseBudget::charge(const HostName& host, Duration paused) {
  const Lock lock(mutex_);
  Account& account = accounts_[host];
  account = {Deadline(account.rest.left() + paused * rest_per_pause), paused};
}

void PauseBudget::charge_failed_round(const HostName& host, Duration elapsed) {
  constexpr Duration assumed_first_pause = 1s;
  const Lock lock(mutex_);
  Account& account = accounts_[host];
  const Duration paused = std::min(elapsed, account.last_pause.value_or(assumed_first_pause));
  account.rest = Deadline(account.rest.left() + paused * rest_per_pause);
}

Duration PauseBudget::rest_left(const HostName& host) {
  const Lock lock(mutex_);
  return accounts_[host].rest.left();
}

void PauseBudget::forget(const HostName& host) {
  const Lock lock(mutex_);
  accounts_.erase(host);
}

std::set<Path> BusyDatabases::of(const HostName& host) {
  const Lock lock(mutex_);
  if (++calls_[host] < copies_between_tries) return paths_[host];
  calls_.erase(host);
  return {};
}

bool BusyDatabases::is_try_due(const HostName& host) {
  const Lock lock(mutex_);
  return calls_[host] + 1 == copies_between_tries && !paths_[host].empty();
}

void BusyDatabases::set(const HostName& host, std::set<Path> paths) {
  const Lock lock(mutex_);
  paths_[host] = std::move(paths);
}

std::optional<int64_t> RenewalDelays::size_too_large(const HostName& host) {
  const Lock lock(mutex_);
  std::erase_if(delays_, [](const auto& each) { return each.second.first.passed(); });
  const auto found = delays_.find(host);
  return found != delays_.end() ? std::optional(found->second.second) : std::nullopt;
}

void RenewalDelays::put_off(const HostName& host, Duration delay, int64_t bytes) {
  const Lock lock(mutex_);
  delays_.insert_or_assign(host, std::pair(Deadline(delay), bytes));
}

}  // namespace rehome::standby
