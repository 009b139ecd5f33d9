// How an instance's directory comes and goes. That is one rename, unless the directory is *fixed*: it cannot
// be renamed, as a mount point cannot. Then its entries come and go, by way of a workshop inside it. One
// rename there commits the change, and whoever finds it half done goes on with it.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome {

constexpr std::string_view work_dir_name = ".rehome";

// Whether a path, relative to an instance's directory, is the volume's and no part of the instance.
bool is_reserved(std::string_view path);
// The names in `dir` that are not reserved, without the symlinks that stand in for parked databases.
Result<std::vector<std::string>> entries_of(const Path& dir);

bool is_mount_point(const Path& path);
Result<bool> has_work_dir(const Path& dir);
bool is_unrenamable_dir(const Path& dir);
// Why this process could neither park `dir` nor land one there, as a clause; or empty.
std::string why_no_landing(const Path& dir);
// Makes a fixed directory's workshop, or takes it back from an app that has given itself all that it found.
Status claim_work_dir(const Path& dir);

// False for one that is absent, and for a fixed one that was emptied or whose entries are on their way.
Result<bool> is_in_place(const Path& dir);
// The tree that was put in place is at one of these, or for a fixed directory what is left of it.
Result<std::vector<Path>> places_of_tree(const Path& dir);

// Code::conflict if anything is in the way.
Status put_in_place(Context& context, const Path& tree, const Path& dir);
Status finish_arriving(const Path& dir);
// For whoever finds it put in place by a try that may have failed to sync that.
Status sync_place_of(const Path& dir);

// Gives the folder that now has a fixed directory's entries and attributes, which the caller renames away.
// Nothing if there was nothing to gather.
Result<std::optional<Path>> gather_entries_to_park(Context& context, const Path& dir);
Result<bool> is_leaving(const Path& dir);

// Moves all that `from` holds to `to`, in new directories with the old ones' attributes, and removes the old
// ones. A process that works in one of those can then open nothing by a relative path. A directory that this
// process could not empty, as one with a mount point in it, moves whole. After a crash, call it again.
Status move_to_new_directories(const Path& from, const Path& to);

}  // namespace rehome
