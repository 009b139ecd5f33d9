// What comes between the start check and the start.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/lease.h"

namespace rehome {

// Fails with Code::forbidden, in a clause about "its" data, unless the marker matches and the directory is
// there.
Result<Marker> matching_marker(const Instance& instance, const Incarnation& incarnation, int64_t generation);
Status save_marker(const Instance& instance, Marker marker);
// `matching_marker`, as the reason why the data on `box` may not be moved.
Status check_is_fit_to_move(const Instance& instance, const BoxName& box, const Incarnation& incarnation,
                            int64_t generation);

// Mints an instance key if there is none, takes the lease, and notes that
// the check has passed in this boot.
Status prepare_start(Context& context, const BoxInfo& box, const DiskId& disk, const Instance& instance,
                     const Marker& marker, SeenLease* lease = nullptr);

// The last thing before a start: gives the instance with the program that may run, if its app has builds.
Result<Instance> with_program(Context& context, const Record& record, Instance instance);
// The same with the program that last ran here.
Result<Instance> with_last_program(Context& context, Instance instance);
// For a probe: only a health command needs that program, so no other check looks it up.
Result<Instance> with_health_program(Context& context, const Instance& instance);
// An empty `boot` withdraws the note.
Status note_start_check(Context& context, const Instance& instance, Marker marker, const std::string& boot);

}  // namespace rehome
