// Sending rounds of a running app until each database is at a commit.
#pragma once

#include <mutex>
#include <set>

#include "plugins/common/sender.h"
#include "plugins/common/standby_copy.h"
#include "plugins/standby/segment_audit.h"
#include "sdk/model/hooks/copies.h"

namespace rehome::standby {

// The databases that were too busy to be read without a lock. Any thread may use it.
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

// The plugin's state.
struct Memory {
  BusyDatabases busy;
  SegmentAudit audit;
};

// A lane's first round, beside those of an older lane. It is not followed, and may be torn.
Status send_first_round(Call& call, const Instance& instance, Sender& sender);

// Gives the copy that the lane then holds.
Result<StandbyCopy> take_snapshot(Call& call, const Key& key, const PlacedInstance& placed, const Lane& lane,
                                  Sender& sender);

}  // namespace rehome::standby
