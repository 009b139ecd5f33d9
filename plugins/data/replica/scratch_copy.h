// The last way to read a running app's database as of one commit: from a scratch copy.
#pragma once

#include "plugins/data/replica/image.h"
#include "plugins/lib/files/disk_reserve.h"
#include "sdk/cpp/types/process_id.h"

namespace rehome::replica {

// What the scratch copies of one round share.
struct ScratchSpace {
  Path folder;
  DiskReserve reserve;          // Of `folder`.
  std::vector<Path> databases;  // The instance's files.
  std::vector<ProcessId> app;   // As SendRequest::app_processes.
  Duration paused = 0ms;        // How long the app has been paused so far.
};

// Copies the image to a nameless file. A WAL database may get the shared lock, which holds up none of its
// app's reads and writes. Any other has its app paused. Nothing if the database is absent, or cannot be had
// at a commit just now. Call it at normal priority, so that a pause is short.
Result<std::optional<Image>> scratch_copy(const Context& context, const DatabaseLocation& location,
                                          ScratchSpace& scratch);

}  // namespace rehome::replica
