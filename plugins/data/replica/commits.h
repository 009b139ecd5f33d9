// Finds the commits in a database's WAL, and checks them against its -shm index.
//
// A VFS can change a page after SQLite has computed the frame's checksum. SQLite's checksum VFS and SQLite3
// Multiple Ciphers both do. The running app goes by the index and never notices, so the frame checksums alone
// would miss commits that the app has acknowledged.
#pragma once

#include "plugins/data/replica/place.h"
#include "plugins/data/replica/wal.h"

namespace rehome::replica {

// Nothing when the file needs no frame of the WAL. Rather than leave out a commit, it fails with
// Code::corrupt, or waits with Code::conflict while a connection may still resolve that.
// While the app runs, the result may be torn, as the stamp of `place` then shows.
Result<std::optional<Wal>> read_commits(const Context& context, const Place& place, const File& database);

// Rewrites the frame checksums that the checksum VFS has invalidated, in a WAL that no process has open.
// Otherwise SQLite's recovery would drop those commits at the app's next start. The image stays the same,
// also if this is interrupted.
Status repair_frame_checksums(Context& context, const Place& place);

}  // namespace rehome::replica
