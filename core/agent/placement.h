// Puts an instance on this box, or removes it, outside a move. `rehome instance create` and `adopt` use the
// first. InstanceSupervisor and RoleRunner use the second, when the record no longer places the instance
// here.
#pragma once

#include "core/protocol/locate.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/env/env_file.h"

namespace rehome {

// The holds that these operations put on an instance's row. They are set only under the host's lock, so
// whoever takes the lock and finds one has found an operation that did not finish.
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
  Path from;      // The directory to copy. If empty, the instance begins with an empty directory.
  Path env_file;  // The env file to copy, if not empty.
  Wish wish = Wish::running;
  bool adopts = false;          // The app's `dir` is taken as it is, and a running app is left running.
  std::optional<int64_t> port;  // If absent, any free port of the app's range is used.
  // If absent, the format that a file beside `env_file` names is used, or else it is detected.
  std::optional<EnvFormat> env_format;
};

// Checks the request, creates the instance's row and files, and writes its record. The record comes last, so
// it never names an instance whose data is incomplete. It takes the host's lock, and leaves the start of the
// app to the agent. After a refusal the row is retired, unless the store was out of reach and so may have the
// record; the agent then completes or undoes the creation.
Refusable<Record> create_instance(Context& context, const Config& config, const NewInstance& wanted);

// Fences and stops the app, proves the stop, parks all of the instance's data on this box, and deletes its
// row. Requires the host's lock. After an error or a crash, call it again. For an adoption that did not
// finish, it leaves the app and its directory as they were.
Status retire_instance(Context& context, const Config& config, const DiskId& disk, const Row& row);

}  // namespace rehome
