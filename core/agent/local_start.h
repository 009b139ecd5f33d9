// The rules for starting an instance while the store is out of reach. The full start check compares the
// marker beside the data with the record. Without the record, a box may start the app only if its own disk
// shows that no other box can have been given the instance. InstanceSupervisor, AppMonitor and `rehome guard`
// use these rules.
#pragma once

#include "core/config/config.h"
#include "core/host/task.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Returns why another box may have been given the instance without this box's knowledge, as a clause, or an
// empty string if none can have. It reads only this box's disk and config.
Result<std::string> why_may_be_elsewhere(const Config& config, const Row& row, const Marker& marker);

// Whether the app was running, or being started, when its supervisor last read the record.
bool is_meant_to_run(const Row& row, const Instance& instance);

// The start check for a store outage. It returns the marker of an unheld instance that is meant to run, if
// the full check has passed in this boot or no other box can have the instance. A refusal by these rules has
// Code::forbidden and a clause as its reason. It changes nothing, and leaves the fence to the runtime.
Result<Marker> check_local_start(const Config& config, const Row& row, const Instance& instance);

// An abandoned relocation raises the record's generation although no other box ran the app. This raises the
// marker's to match, so that the start check passes when this box returns.
Status update_marker_after_relocation(Task& task, const Record& record, const Instance& instance);

// A box writes a journal before it takes any step of a move, and removes it only when the move has ended.
Result<bool> has_move_journal(const Disk& disk, const HostName& host);
// Whether this box makes standby copies of the instance, or still has one to remove.
Result<bool> keeps_standby(const Config& config, const Row& row);

// Updates the marker's `had_standby`, durably, since an instance that has had a standby copy may be
// relocated. Requires the host's lock. It asks the store once after each move.
Status note_standby_history(Task& task, const Row& row, const Instance& instance);

}  // namespace rehome
