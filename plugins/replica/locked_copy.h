// The last way to read a running app's database as of one commit: as one of SQLite's own readers would.
#pragma once

#include "plugins/replica/image.h"

namespace rehome::replica {

// Copies the image to a nameless file in `scratch`. It takes the shared lock, except for a WAL database that
// is locked exclusively or has page checksums. Nothing if the database is absent, or cannot be had at a
// commit just now. `databases` are the instance's files.
Result<std::optional<Image>> locked_copy(const Context& context, const Place& place,
                                         const std::vector<Path>& databases, const Path& scratch);

}  // namespace rehome::replica
