// An instance's place on this box: creating it and giving it up.
#pragma once

#include "core/protocol/locate.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/env/env_formats.h"

namespace rehome {

// The holds of this file's operations. They are kept only under the host's lock, so whoever gets the
// lock and finds one has found the remains of a crash.
constexpr const char* creation_hold = "create";
constexpr const char* adoption_hold = "adopt";
constexpr const char* retirement_hold = "retire";
inline bool is_placement_hold(std::string_view hold) {
  return hold == creation_hold || hold == adoption_hold || hold == retirement_hold;
}

struct NewInstance {
  HostName host;
  AppName app;
  std::string account;
  Path from;      // Empty: an empty directory.
  Path env_file;  // Empty: none.
  Wish wish = Wish::running;
  bool adopts = false;          // The app's `dir` is taken as it is, and an app that runs is left to run.
  std::optional<int64_t> port;  // Nothing: any that is free.
  // Nothing: the one that a file beside `env_file` names, or else the one that is detected.
  std::optional<EnvFormat> env_format;
};

// The record is written last, so it never names an instance whose data is incomplete.
Refusable<Record> create_instance(Context& context, const Config& config, const NewInstance& wanted);

// Stops the app, parks all that it has here and deletes its row. Call it under the host's lock. An adoption
// that did not finish leaves the app and its directory as they were.
Status retire_instance(Context& context, const Config& config, const DiskId& disk, const Row& row);

}  // namespace rehome
