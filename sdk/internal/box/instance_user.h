// `user: per-instance`: the uid that an instance has on this box, and the ownership of its directory.
//
// The uid follows from the instance's incarnation, so it is normally the same on every box. It has no
// account, and the group has the same number. A box claims it with the symlink users/UID in data_dir, whose
// target is the incarnation. A claim is never removed, so no later instance gets a uid that owns parked data
// or files elsewhere. If the uid is taken, the instance gets the next of its own sequence of candidates.
#pragma once

#include "sdk/internal/box/disk.h"
#include "sdk/internal/os/system_info.h"

namespace rehome {

// What App::user holds until an instance's uid is filled in. No account has this name, so nothing runs as it.
constexpr const char* per_instance_user = "per-instance";

// Both set `instance.app.user` if the app has `user: per-instance`, and otherwise do nothing. The first
// changes nothing on disk: it takes the claimed uid, or else the one that a claim would get, and leaves
// `per_instance_user` on an error. The second makes the claim, durably. Any thread or process may call them.
void find_own_user(const Disk& disk, const Incarnation& incarnation, Instance& instance);
Status claim_own_user(const Disk& disk, const Incarnation& incarnation, Instance& instance);

// Returns whether an instance has ever had the uid on this box.
bool is_instance_uid(const Disk& disk, uid_t uid);
// Returns a user that stands for any instance's, to check what one may reach.
User sample_instance_user();

// Takes every permission on `dir` from all but its owner. Does nothing if it is absent.
Status make_private(const Path& dir);
// Does that for an instance with `user: per-instance`, unless its app still runs as a shared user, who may
// depend on those permissions.
Status keep_private(const Disk& disk, const Instance& instance, bool is_running);

// Gives the instance's directory and all in it to the app's user, if `user: per-instance` has been turned on
// or off since the app last ran. The app must not be running. After a crash, call it again. Returns the files
// that keep their owner because they have a hard link outside the directory, which may be another tenant's.
Result<std::vector<Path>> hand_over_directory(const Disk& disk, const Instance& instance);

}  // namespace rehome
