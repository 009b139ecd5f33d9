// Keeps this box's standby copy of an instance up to date. A copy is a lane of rounds in the data store, and
// a StandbyCopy document that lists them. copier.cpp decides whether to add to the current lane or start a
// new one, and snapshot.cpp sends the rounds.
#pragma once

#include <mutex>
#include <set>

#include "plugins/features/standby/pacing.h"
#include "plugins/features/standby/segment_audit.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/lib/transfer/standby_copy.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::standby {

// What the plugin keeps in memory between calls. Each member is thread-safe.
struct PluginState {
  BusyDatabases busy;
  SegmentAudit audit;
  PauseBudget pauses;
  RenewalDelays renewals;
};

// Sends the first round of a new lane, while an older lane is still being updated. It does not use the WAL
// follower, and may be torn.
Status send_first_round(Call& call, const Instance& instance, Sender& sender);

// Sends rounds of the running app until each database is at a commit, and returns the document that describes
// the result. The caller stores that. Its last round may be one that the lane lacks; see `is_closing`. Waits
// with Code::conflict if five rounds are not enough. `headroom` is as in RoundOptions.
Result<StandbyCopy> take_snapshot(Call& call, const Key& key, const PlacedInstance& placed, const Lane& lane,
                                  Sender& sender, int64_t headroom);

// A closing round has no segments. It only removes the databases that vanished while the previous round was
// sent, and no later round builds on it.
inline bool is_closing(const Round& round) { return round.base && round.stored_bytes() == 0; }

// The handler of standby.send: updates the copy, or removes one that is no longer wanted. It does nothing
// while a move is in flight. Only one call at a time is allowed for each host.
//
// The stored copy is complete at every moment, because a lane is deleted only after a compare-and-swap has
// shown that the copy does not use it.
Result<StandbyPass> update_copy(Call& call, const PlacedInstance& placed);

}  // namespace rehome::standby
