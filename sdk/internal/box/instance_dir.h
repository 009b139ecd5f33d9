// Moves a landed tree into place as an instance's directory, and takes the directory away to be parked. The
// landing and rollback roles and parking.h use it, while they hold the host's lock.
//
// Normally each of those is one rename. Some directories cannot be renamed, such as a mount point. Their
// entries are moved one by one instead, through a work directory, `.rehome`, inside the directory. One rename
// in there commits the change, and after a crash the next caller completes it. docs/formats-state.md lists
// the names that record the progress.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome {

constexpr std::string_view work_dir_name = ".rehome";

// Returns whether a path, relative to an instance's directory, belongs to the volume and not to the instance:
// the work directory, or lost+found.
bool is_reserved(std::string_view path);
// Returns the names in `dir`, except reserved ones and the placeholder symlinks that replace parked
// databases.
Result<std::vector<std::string>> entries_of(const Path& dir);

bool is_mount_point(const Path& path);
Result<bool> has_work_dir(const Path& dir);
// Returns whether `dir` is an existing directory that this process cannot rename.
bool is_unrenamable_dir(const Path& dir);
// Returns why this process could neither park `dir` nor land a tree there, as a clause for a message. Returns
// an empty string if it could.
std::string why_no_landing(const Path& dir);
// Creates the work directory inside `dir`. If the app has taken it over, as with a recursive chown, this
// restores its owner and mode. Fails if a symlink or a file is in its place.
Status claim_work_dir(const Path& dir);

// Returns whether the instance's data is at `dir`. That is false if `dir` is absent or, for a directory that
// cannot be renamed, if it was emptied or its entries are still being moved.
Result<bool> is_in_place(const Path& dir);
// Returns the paths at which the root of a landed tree may now be. For a directory that cannot be renamed,
// that root stays in the work directory after its entries have been moved out.
Result<std::vector<Path>> places_of_tree(const Path& dir);

// Makes `tree` the instance's directory, durably. `tree` must be below Disk::work_dir_for(dir). Waits with
// Code::conflict if anything is in the way.
Status put_in_place(Context& context, const Path& tree, const Path& dir);
// Completes a put_in_place() that was interrupted. Does nothing if there is none.
Status finish_arriving(const Path& dir);
// Makes an earlier put_in_place() durable. Call it on finding the tree in place, since that call may have
// failed before its sync.
Status sync_place_of(const Path& dir);

// Moves the entries and attributes of a directory that cannot be renamed into a folder in its work directory.
// Returns that folder, which the caller renames away, or nullopt if there was nothing to move.
Result<std::optional<Path>> gather_entries_to_park(Context& context, const Path& dir);
// Returns whether such a folder exists, which means that parking has begun and not finished.
Result<bool> is_leaving(const Path& dir);

// Moves everything in `from` to `to`. It recreates each directory with the old one's attributes and removes
// the old one, so a process whose working directory was one of them can no longer open anything by a relative
// path. A directory that this process could not empty, such as one that contains a mount point, is renamed
// whole. After a crash, call it again.
Status move_to_new_directories(const Path& from, const Path& to);

}  // namespace rehome
