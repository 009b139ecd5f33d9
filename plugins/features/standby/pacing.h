// The rules that limit what standby copies cost the app and the store: when the next round is due, when a
// lane is renewed, and how often the app may be locked or paused. To renew a lane is to send all the data to
// a new one.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"
#include "sdk/cpp/types/lane.h"
#include "sdk/cpp/types/names.h"

namespace rehome::standby {

// Returns true if the rounds after the first exceed `times` their allowance. They may have as many bytes as
// the first round. Their number may grow with its size, so that for a large instance the cost of a renewal is
// spread over many rounds.
inline bool is_overgrown(const std::vector<Round>& rounds, int64_t times = 1) {
  constexpr int64_t mebibyte = int64_t{1} << 20U;
  if (rounds.empty()) return false;
  const int64_t first = rounds.front().stored_bytes();
  int64_t later = -first;
  for (const Round& round : rounds) later += round.stored_bytes();
  return later > times * std::max(first, mebibyte) ||
         std::ssize(rounds) > times * std::clamp<int64_t>(first / mebibyte, 32, 512);
}

// Estimates an upper bound on the bytes that renewing the lane would store.
inline int64_t size_if_sent_anew(const std::vector<Round>& rounds) {
  int64_t stored = 0;
  for (const Round& round : rounds) stored += round.stored_bytes();
  return rounds.empty() ? 0 : std::min(stored, rounds.back().bytes + rounds.back().bytes / 16);
}

// Returns the delay after a round that took `round`. A copy is as of the start of its round, and must serve
// until the next round has ended, so the delay leaves room in `interval` for two rounds and a margin. If
// rounds are too slow for that, the delay is still a quarter of the interval.
inline Duration rest_after(Duration round, Duration interval) {
  return std::max(interval / 4, interval * 3 / 4 - 2 * round);
}

// Limits the share of its time that an app spends paused for standby copies. Thread-safe.
class PauseBudget {
 public:
  // After a pause, the app runs for this many times as long before the next. That is 1% on average, and so at
  // most 2% of any period that has two pauses in it.
  static constexpr int64_t rest_per_pause = 100;

  // Records a pause, which delays the next copy.
  void charge(const HostName& host, Duration paused);
  // Records a round that failed after `elapsed` without reporting its pause. The pause is taken to be as long
  // as the previous one, but no longer than `elapsed`.
  void charge_failed_round(const HostName& host, Duration elapsed);
  // Returns the time until the next copy may begin.
  Duration rest_left(const HostName& host);
  void forget(const HostName& host);

 private:
  struct Account {
    Deadline rest;
    std::optional<Duration> last_pause;
  };

  Mutex mutex_;
  std::map<HostName, Account> accounts_ GUARDED_BY(mutex_);
};

// Remembers the databases that change too fast to be read directly, and so are read from a scratch copy that
// may need a lock or a pause. Thread-safe.
class BusyDatabases {
 public:
  // Returns the host's busy databases. Call it once for each copy. Every tenth call returns none, so that a
  // database which has calmed down is no longer locked.
  std::set<Path> of(const HostName& host);
  // Returns true if the next copy will try without a lock that the last one took, which may cost it two more
  // rounds.
  bool is_try_due(const HostName& host);
  void set(const HostName& host, std::set<Path> paths);

 private:
  Mutex mutex_;
  std::map<HostName, std::set<Path>> paths_ GUARDED_BY(mutex_);
  std::map<HostName, int> calls_ GUARDED_BY(mutex_);
};

// Delays the next renewal after a new lane has not fitted into the store. Thread-safe.
class RenewalDelays {
 public:
  // While a renewal is put off, returns the size of the instance that did not fit.
  std::optional<int64_t> size_too_large(const HostName& host);
  void put_off(const HostName& host, Duration delay, int64_t bytes);

 private:
  Mutex mutex_;
  std::map<HostName, std::pair<Deadline, int64_t>> delays_ GUARDED_BY(mutex_);
};

}  // namespace rehome::standby
