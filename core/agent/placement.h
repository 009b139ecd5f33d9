// An instance's place on this box: creating it and giving it up.
#pragma once

#include "core/moves/locate.h"
#include "core/moves/refusal.h"
#include "sdk/model/disk.h"
#include "sdk/model/hooks/registry.h"

namespace rehome {

// The holds of this file's two operations. They are kept only under the host's lock, so whoever gets the
// lock and finds one has found the remains of a crash.
constexpr const char* creation_hold = "create";
constexpr const char* retirement_hold = "retire";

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
