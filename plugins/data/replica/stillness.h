// Two ways to know that what is read from a running app's database is as of one commit.
#pragma once

#include "plugins/data/replica/locks.h"
#include "plugins/data/replica/place.h"

namespace rehome::replica {

// Keeps a WAL database's file and its committed frames as they are. The app goes on committing, but its
// checkpoints wait, so a freeze must be brief. A connection that has the database alone, as the last one
// has while it closes, does not heed it.
class Freeze {
 public:
  // Nothing when the database has no index, or a checkpoint does not end soon.
  static Result<std::optional<Freeze>> take(const Place& place);

 private:
  Freeze(File shm, SharedLock file, SharedLock log)
      : shm_(std::move(shm)), file_(std::move(file)), log_(std::move(log)) {}

  File shm_;
  SharedLock file_;
  SharedLock log_;
};

// The stamp of a database that no transaction has half written, and whose next change will show in the stamp.
// Nothing for any other.
std::optional<Stamp> stamp_at_rest(const Place& place, const std::vector<Path>& databases);

}  // namespace rehome::replica
