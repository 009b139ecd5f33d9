// What an operator can do on a box while the store is out of reach, or after it is lost for good.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// Starts an instance that the local start check refuses. Refused while the store answers. Unless
// `is_confirmed`, it refuses with what the operator would vouch for.
Refusable<void> force_start(Task& task, const HostName& host, bool is_confirmed);

// `due` would be written by a confirmed run. `doubtful` is written only if it is claimed.
REHOME_ENUM(RebuildResult, due, written, present, doubtful, unusable)

struct RebuiltRecord {
  HostName host;
  int64_t generation = 0;
  RebuildResult result = RebuildResult::due;
  std::string reason;
  REHOME_FIELDS(host, generation, result, reason)
};

// Writes a record, and the settings, for each instance of this box that has none in the store. It never
// replaces a record, and can be repeated. The agent must not be running. Unless `is_confirmed`, it changes
// nothing.
Refusable<std::vector<RebuiltRecord>> rebuild_records(Task& task, const std::vector<HostName>& claimed,
                                                      bool is_confirmed);

}  // namespace rehome
