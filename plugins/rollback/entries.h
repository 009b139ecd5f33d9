// A rollback's journal, on either box.
#pragma once

#include "plugins/common/footprint.h"
#include "sdk/model/hooks/roles.h"

namespace rehome::rollback {

struct Entries {
  static constexpr int64_t format = 1;
  Phase phase = Phase::releasing;  // It is saved before the phase's work.
  std::string hold;                // The rollback's id.

  // The target's.
  std::optional<Footprint> made;  // The landing's journal, as the rollback found it.
  std::optional<Time> paused_at;
  bool stopped = false;
  std::string lane;   // The return lane.
  std::string store;  // Of `staged`.
  std::vector<std::string> staged;
  bool parked = false;

  // The source's.
  std::string checked;    // The stamp of its databases when they had the sealed digests.
  bool compared = false;  // Its own copy was as sealed, or gone, and something else is to land.
  Path seed;              // Where that copy is parked.
  bool landed = false;    // From here on the app may have run, so nothing compares its data.
  std::string warning;
  REHOME_FIELDS(phase, hold, made, paused_at, stopped, lane, store, staged, parked, checked, compared, seed,
                landed, warning)
};

}  // namespace rehome::rollback
