// Sending rounds of a running app until each database is at a commit.
#pragma once

#include <mutex>
#include <set>

#include "plugins/features/standby/pause_budget.h"
#include "plugins/features/standby/segment_audit.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/lib/transfer/standby_copy.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome::standby {

// The databases that were too busy to be read without a scratch copy. Any thread may use it.
class BusyDatabases {
 public:
  // None at every tenth call, so that a database that can be followed again is locked no more.
  std::set<Path> of(const HostName& host);
  // Whether the next copy goes without a lock that the last one took, which may cost it two more rounds.
  bool is_try_due(const HostName& host);
  void set(const HostName& host, std::set<Path> paths);

 private:
  std::mutex mutex_;
  std::map<HostName, std::set<Path>> paths_;
  std::map<HostName, int> calls_;
};

// When a new lane may be tried again, after one has not fitted into the store. Any thread may use it.
class RenewalDelays {
 public:
  // While a renewal is put off: the size of the instance that did not fit.
  std::optional<int64_t> size_too_large(const HostName& host);
  void put_off(const HostName& host, Duration delay, int64_t bytes);

 private:
  std::mutex mutex_;
  std::map<HostName, std::pair<Deadline, int64_t>> delays_;
};

// The plugin's state.
struct Memory {
  BusyDatabases busy;
  SegmentAudit audit;
  PauseBudget pauses;
  RenewalDelays renewals;
};

// A lane's first round, beside those of an older lane. It is not followed, and may be torn.
Status send_first_round(Call& call, const Instance& instance, Sender& sender);

// Gives the copy that the lane then holds. Its last round may be one that the lane lacks: see `is_closing`.
// `headroom` is as in RoundKind.
Result<StandbyCopy> take_snapshot(Call& call, const Key& key, const PlacedInstance& placed, const Lane& lane,
                                  Sender& sender, int64_t headroom);

// A round with no segments, which only drops the databases that vanished while the one before it was sent.
// No later round builds on it.
inline bool is_closing(const Round& round) { return round.base && round.stored_bytes() == 0; }

}  // namespace rehome::standby
