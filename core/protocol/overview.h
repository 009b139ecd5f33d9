// The whole deployment at a glance, as `rehome status` and the console's first page show it: its problems,
// its boxes, its instances by health, and its moves. docs/status.md describes the problems.
#pragma once

#include "core/protocol/health.h"

namespace rehome {

// What the store says about the deployment. The objects are read one after the other.
struct FleetSnapshot {
  Time now;
  Duration silent_after = 2min;
  Fleet fleet;
  Cordons cordons;
  std::vector<InstanceStatus> instances;
  std::vector<HostName> unreadable;  // The hosts whose records are damaged.
};

// Reads the fleet, and the reports of each move, and judges every one of `records`, which must not be
// deleted. It leaves `unreadable` to the caller. Writes nothing, and fails only if the store does.
Result<FleetSnapshot> read_snapshot(Context& context, const Config& config,
                                    const std::vector<Record>& records);

// How recently a box was heard from. `late` means that it has missed a heartbeat, and is not yet silent.
// `ended` means that its agent shut down cleanly.
REHOME_ENUM(Contact, heard, late, silent, ended)

struct BoxStatus {
  BoxName box;
  Region region;
  Contact contact = Contact::heard;
  Duration heard_ms = 0ms;  // The age of its fleet entry.
  bool cordoned = false;
  int64_t instances = 0;  // Those that it holds, moving or not.
  int64_t moving = 0;     // Those that are moving to it or from it.
  int64_t pending_pages = 0;
  std::string version;
  int64_t asleep = 0;  // Those of its instances that are asleep or evicted.
  REHOME_FIELDS(box, region, contact, heard_ms, cordoned, instances, moving, pending_pages, version, asleep)
};

struct Overview {
  bool ok = true;                 // None of the problems is an error.
  std::vector<Problem> problems;  // Errors first, and among equals those of boxes.
  std::vector<BoxStatus> boxes;
  int64_t instances = 0;
  std::map<std::string, int64_t> health;  // How many instances are in each HealthState, where that is not 0.
  std::vector<InstanceStatus> moves;      // The instances that are moving.
  int64_t standby_copies = 0;
  int64_t standby_overdue = 0;
  int64_t pending_pages = 0;
  bool complete = true;  // False while a console has not yet read every record.
  REHOME_FIELDS(ok, problems, boxes, instances, health, moves, standby_copies, standby_overdue, pending_pages,
                complete)
};

// Pure.
Overview overview_of(const FleetSnapshot& snapshot);

}  // namespace rehome
