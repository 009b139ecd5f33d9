// Writes a database as an LTX snapshot, the format that `litestream restore` reads. The exporter uses it for
// `rehome export --ltx`. docs/standby.md describes which variant of the format it writes.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::exporting {

// Returns the path of the first snapshot in a Litestream file replica at `root`.
Path snapshot_in(const Path& root);

// Writes `database` to the empty file `snapshot`, dated `at`, and does not sync it. Nothing may be writing to
// the database, and it must have no WAL. Fails with Code::invalid unless it consists of whole pages. `name`
// is for error messages.
Status write_snapshot(const Context& context, const File& database, const Path& name, Time at,
                      const File& snapshot);

}  // namespace rehome::exporting
