// The steps that come before starting an app. The start check verifies, by the marker beside the data, that
// this disk has the data which the record means. The box then takes its lease, and chooses the program to
// run. The agent and the roles share these steps, and hold the host's lock for them. See "The start check" in
// docs/moves.md.
#pragma once

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/lease.h"

namespace rehome {

// Returns the instance's marker if it has this incarnation and generation, and the directory is in place.
// Otherwise fails with Code::forbidden, and a clause such as "its marker is missing".
Result<Marker> matching_marker(const Instance& instance, const Incarnation& incarnation, int64_t generation);
// Writes the marker durably. An existing marker can be rewritten even on a full disk.
Status save_marker(const Instance& instance, Marker marker);
// Like matching_marker(), but a mismatch fails with Code::conflict and a sentence that says why the data on
// `box` may not be moved.
Status check_is_fit_to_move(const Instance& instance, const BoxName& box, const Incarnation& incarnation,
                            int64_t generation);

// Call it after the start check has passed. It generates an instance key if the app has none, takes the
// lease, and records in the marker that the check passed in this boot. It waits if the lease cannot be taken.
// `lease` is an optional cached copy, which saves a read.
Status prepare_start(Context& context, const BoxInfo& box, const DiskId& disk, const Instance& instance,
                     const Marker& marker, SeenLease* lease = nullptr);

// The last step before a start. If the app has `builds`, it calls builds.before_exec, which records the
// choice, and returns the instance with `build` set to the program that may run.
Result<Instance> with_program(Context& context, const Record& record, Instance instance);
// The same with the program that last ran here. It needs no store, and records nothing.
Result<Instance> with_last_program(Context& context, Instance instance);
// Has the router leave the instance's port to it, and starts the app. Unless the router says that the port is
// another host's, its error is only logged, so that it keeps no app down.
Result<RunState> start_app(Context& context, const Instance& instance);
// Prepares an instance for a probe. Only a health command can refer to the program, so this looks it up only
// for an app that has one.
Result<Instance> with_health_program(Context& context, const Instance& instance);
// Records in the marker that the start check passed in `boot`. An empty `boot` withdraws that.
Status note_start_check(Context& context, const Instance& instance, Marker marker, const std::string& boot);

}  // namespace rehome
