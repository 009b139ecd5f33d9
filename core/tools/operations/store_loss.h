// What an operator can do on a box while the control store is out of reach, or after it is lost for good. The
// commands for forcing a start and for `rehome instance rebuild-records` call these. See docs/runbook.md.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// Starts the app on this box without its record, even if the local start check refuses, and lifts its fence.
// Takes the host's lock. Refuses while the store answers, if this box has no complete copy of the data, and
// during a rollback.
//
// The operator vouches that no other box runs the app. Unless `is_confirmed`, it starts nothing, and refuses
// with a sentence that says so.
Refusable<void> force_start(Task& task, const HostName& host, bool is_confirmed);

// What became of one instance's record:
//   due       A confirmed run would write it.
//   written   This run has written it.
//   present   The store already has a record, which stays.
//   doubtful  The instance may be on another box, so it is written only if the operator claims it.
//   unusable  This box has no complete copy of the data.
REHOME_ENUM(RebuildResult, due, written, present, doubtful, unusable)

// One line of the result of `rebuild_records`.
struct RebuiltRecord {
  HostName host;
  int64_t generation = 0;
  RebuildResult result = RebuildResult::due;
  std::string reason;
  REHOME_FIELDS(host, generation, result, reason)
};

// Writes a record and the settings for each instance on this box that has no record in the store, and
// abandons any move that the instance was in. Creates the stores if they are gone. `claimed` lists the
// doubtful instances to write anyway.
//
// It never replaces a record, and can be repeated after an interruption. Unless `is_confirmed`, it changes
// nothing and only reports what it would do. A confirmed run refuses while this box's agent is running.
Refusable<std::vector<RebuiltRecord>> rebuild_records(Task& task, const std::vector<HostName>& claimed,
                                                      bool is_confirmed);

}  // namespace rehome
