// LTX snapshots, which `litestream restore` reads. docs/standby.md has the choices made here.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::exporting {

// Where a file replica at `root` has its first snapshot.
Path snapshot_in(const Path& root);

// `database` is a file that nothing writes to, with no WAL beside it. `name` is for errors.
Status write_snapshot(const Context& context, const File& database, const Path& name, Time at,
                      const File& snapshot);

}  // namespace rehome::exporting
