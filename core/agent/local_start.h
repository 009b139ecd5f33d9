// When a box may start an instance with no word from the store.
#pragma once

#include "core/config/config.h"
#include "core/host/task.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Why another box may have been given the instance without this box's knowledge, as a clause; or empty. It
// reads only this box's disk.
Result<std::string> why_may_be_elsewhere(const Disk& disk, const Row& row, const Marker& marker);

// Whether the app was running, or being started, when its supervisor last read the record.
bool is_meant_to_run(const Row& row, const Instance& instance);

// The start check for a store outage. It passes for an unheld instance that is meant to run, if the full
// check has passed in this boot or no other box can have the instance. Otherwise it fails with
// Code::forbidden and a clause. It changes nothing, and leaves the fence to the runtime.
Result<Marker> check_local_start(const Config& config, const Row& row, const Instance& instance);

// Keeps the marker's `had_standby` up to date. Call it under the host's lock. It asks the store once after
// each move.
Status note_standby_history(Task& task, const Row& row, const Instance& instance);

}  // namespace rehome
