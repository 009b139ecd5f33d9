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
  bool row_was_lost = false;
  std::string lane;   // The return lane.
  std::string store;  // Of `staged`.
  std::vector<std::string> staged;
  bool parked = false;
  std::optional<Time> reported_at;  // By the system's clock: when its stop report was published.

  // The source's.
  std::string checked;  // The stamp of its databases when they had the sealed digests.
  Path seed;            // Where its own copy is parked, once a return is to replace that.
  bool landed = false;  // From here on the app may have run, so nothing compares its data.
  std::string warning;
  REHOME_FIELDS(phase, hold, made, paused_at, stopped, row_was_lost, lane, store, staged, parked, checked,
                seed, landed, warning, reported_at)
};

// The phase is kept, and what will not mend by itself is stuck. A failed `item` tells `move resolve` which
// further way out there is.
inline RoleAnswer held_up_by(Call& call, const HostName& host, const Error& error, Phase phase,
                             const std::string& item = "") {
  call.log(Level::warning, text("{}: rollback: {}", host, error));
  RoleAnswer answer{Findings{phase, error.reason}};
  if (!item.empty()) answer.findings->items = {{item, ItemStatus::failed, error.reason}};
  if (error.outcome == Outcome::fail) answer.proposal = {Step::stuck, std::nullopt, error.reason};
  return answer;
}

}  // namespace rehome::rollback
