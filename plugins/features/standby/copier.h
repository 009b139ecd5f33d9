// Keeping this box's standby copy of one instance.
#pragma once

#include <mutex>
#include <set>

#include "plugins/features/standby/pacing.h"
#include "plugins/features/standby/segment_audit.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/lib/transfer/standby_copy.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::standby {

// The plugin's state.
struct PluginState {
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

// The copy in the store is whole at every moment: a lane is dropped only once a swap has shown that the copy
// does not rest on it.
Result<StandbyPass> update_copy(Call& call, const PlacedInstance& placed);

}  // namespace rehome::standby
