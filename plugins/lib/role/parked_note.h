// The note in a parked folder which says that its data has arrived somewhere else. `rehome prune` deletes
// only what such a note vouches for.
#pragma once

#include "sdk/internal/box/parking.h"

namespace rehome {

// Call it after the last parking under the label, for data that is known to be whole elsewhere. A file that
// was written after `copied_at`, by the system's clock, or that `exclude` covers, is noted as an exception. A
// note that cannot be written is logged, and the folder is then kept.
void mark_prunable(Context& context, const Parking& parking, const Instance& instance,
                   std::optional<Time> copied_at);

// The same for the parked folder that holds `data`, which has only some of the instance's entries.
void mark_folder_prunable(Context& context, const Instance& instance, const Path& data, Time copied_at);

// Whether a file below `data` that moves was written after `copied_at`.
Result<bool> has_late_write(const Path& data, const Selection& selection, Time copied_at);

// Why the folder may hold the only copy of something, as a clause. Empty if its note still holds.
Result<std::string> why_irreplaceable(const Path& folder);

}  // namespace rehome
