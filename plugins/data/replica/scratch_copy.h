// Makes a temporary copy of a running app's database that is as of one commit. DatabaseReader uses it for the
// databases in SendRequest::locked. It is the last resort, because it takes disk space and may pause the app.
#pragma once

#include "plugins/data/replica/image.h"
#include "plugins/lib/files/disk_reserve.h"
#include "sdk/cpp/types/app.h"

namespace rehome::replica {

// What the scratch copies of one round share.
struct ScratchSpace {
  Path folder;                  // Where the copies are made. One copy is made at a time.
  DiskReserve reserve;          // For the disk of `folder`.
  std::vector<Path> databases;  // The files of all the instance's databases.
  std::vector<ProcessId> app;   // SendRequest::app_processes.
  Duration paused = 0ms;        // How long the app has been paused so far.
};

// Copies the image to a file that is unlinked before the call returns. On a WAL database it may take SQLite's
// shared lock, which blocks none of the app's reads and writes. For any other database it may pause the app,
// and adds that time to `scratch.paused`. Returns nothing if the database does not exist, or if no consistent
// copy could be made this time. Call it at normal priority, to keep a pause short.
Result<std::optional<Image>> scratch_copy(const Context& context, const DatabaseLocation& location,
                                          ScratchSpace& scratch);

}  // namespace rehome::replica
