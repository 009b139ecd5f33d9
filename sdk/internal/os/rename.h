// For many renames that are synced together. One alone is `rename_durably`'s job.
#pragma once

#include "sdk/internal/os/files.h"

namespace rehome {

// Never replaces anything: Code::conflict when `to` exists.
Status rename_unsynced(const Path& from, const Path& to);

}  // namespace rehome
