// When a standby copy is sent anew, and when its next round is due.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"
#include "sdk/cpp/types/lane.h"
#include "sdk/cpp/types/names.h"

namespace rehome::standby {

// Whether the rounds after the first are over `times` their allowance. That is as many bytes as the first
// has, and a count that grows with those, so that sending all again costs a large instance little for each
// round.
inline bool is_overgrown(const std::vector<Round>& rounds, int64_t times = 1) {
  constexpr int64_t mebibyte = int64_t{1} << 20U;
  if (rounds.empty()) return false;
  const int64_t first = rounds.front().stored_bytes();
  int64_t later = -first;
  for (const Round& round : rounds) later += round.stored_bytes();
  return later > times * std::max(first, mebibyte) ||
         std::ssize(rounds) > times * std::clamp<int64_t>(first / mebibyte, 32, 512);
}

// At most about this much is stored when the lane's data is sent anew.
inline int64_t size_if_sent_anew(const std::vector<Round>& rounds) {
  int64_t stored = 0;
  for (const Round& round : rounds) stored += round.stored_bytes();
  return rounds.empty() ? 0 : std::min(stored, rounds.back().bytes + rounds.back().bytes / 16);
}

// A copy is as of the start of its round, and must serve until the next round has ended. So the pause between
// them leaves room for two rounds and some more. Rounds that are too slow for that still leave the app some
// rest.
inline Duration rest_after(Duration round, Duration interval) {
  return std::max(interval / 4, interval * 3 / 4 - 2 * round);
}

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

  Mutex mutex_;
  std::map<HostName, Account> accounts_ GUARDED_BY(mutex_);
};

// The databases that were too busy to be read without a scratch copy. Any thread may use it.
class BusyDatabases {
 public:
  // None at every tenth call, so that a database that can be followed again is locked no more.
  std::set<Path> of(const HostName& host);
  // Whether the next copy goes without a lock that the last one took, which may cost it two more rounds.
  bool is_try_due(const HostName& host);
  void set(const HostName& host, std::set<Path> paths);

 private:
  Mutex mutex_;
  std::map<HostName, std::set<Path>> paths_ GUARDED_BY(mutex_);
  std::map<HostName, int> calls_ GUARDED_BY(mutex_);
};

// When a new lane may be tried again, after one has not fitted into the store. Any thread may use it.
class RenewalDelays {
 public:
  // While a renewal is put off: the size of the instance that did not fit.
  std::optional<int64_t> size_too_large(const HostName& host);
  void put_off(const HostName& host, Duration delay, int64_t bytes);

 private:
  Mutex mutex_;
  std::map<HostName, std::pair<Deadline, int64_t>> delays_ GUARDED_BY(mutex_);
};

}  // namespace rehome::standby
