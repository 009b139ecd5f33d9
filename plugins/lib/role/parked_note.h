// The note in a parked folder which certifies that the folder's data also exists elsewhere. The roles write
// it, and `rehome prune` reads it: without --discard, it deletes only folders whose note is still valid.
#pragma once

#include "sdk/internal/box/parking.h"

namespace rehome {

// A parked folder is renamed with this suffix before it is emptied, so that what a crash leaves of it cannot
// be mistaken for a whole copy.
constexpr std::string_view half_removed_suffix = ".pruned";

// Writes the note into the folders of `parking`. Call it after the last path has been parked under that
// label, and only for data that is known to be complete elsewhere.
//
// The note names an exception, which keeps the folder from being pruned, if the app's `exclude` covers a file
// or a file was written after `copied_at` by the system's clock. A failure to write the note is only logged,
// since the folder is then kept.
void mark_prunable(Context& context, const Parking& parking, const Instance& instance,
                   std::optional<Time> copied_at);

// Like `mark_prunable`, for the parked folder above `data`, which has only some of the instance's entries.
void mark_folder_prunable(Context& context, const Instance& instance, const Path& data, Time copied_at);

// Returns whether a file below `data` was written or created after `copied_at`. Files that a move leaves
// behind do not count.
Result<bool> has_late_write(const Path& data, const Selection& selection, Time copied_at);

// Returns why the folder may hold the only copy of something, as a clause for a message. The result is empty
// if the folder has a note without an exception, and has not changed since.
Result<std::string> why_irreplaceable(const Path& folder);

}  // namespace rehome
