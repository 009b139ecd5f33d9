// An instance's place on this box: finding it, creating it and giving it up.
#pragma once

#include "core/config/config.h"
#include "core/moves/refusal.h"
#include "sdk/model/disk.h"
#include "sdk/model/hooks/registry.h"

namespace rehome {

// The holds of this file's two operations. They are kept only under the host's lock, so whoever gets the
// lock and finds one has found the remains of a crash.
constexpr const char* creation_hold = "create";
constexpr const char* retirement_hold = "retire";

// For an app that this box does not know, the command is empty.
Instance locate_instance(const Config& config, const HostName& host, const AppName& app,
                         const std::optional<Row>& row);

// After data_dir or the app's `dir` was copied, there is no telling which copy has the last write.
Status check_has_one_place(const Config& config, const Row& row);

// Why this box could not run the app, or empty.
std::string problem_with(const App& app);

struct NewInstance {
  HostName host;
  AppName app;
  std::string account;
  Path from;      // Empty: an empty directory.
  Path env_file;  // Empty: none.
  Wish wish = Wish::running;
};

// The record is written last, so it never names an instance whose data is incomplete.
Refusable<Record> create_instance(Context& context, const Config& config, const NewInstance& wanted);

// Stops the app, parks all that it has here and deletes its row. Call it under the host's lock.
Status retire_instance(Context& context, const Config& config, const DiskId& disk, const Row& row);

}  // namespace rehome
