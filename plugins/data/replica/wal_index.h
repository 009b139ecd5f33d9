// The head of a -shm file, where a database's connections publish how far its log is committed and copied.
#pragma once

#include <array>

#include "plugins/data/replica/log_cursor.h"

namespace rehome::replica {

struct WalIndex {
  static Result<WalIndex> read(const File& shm);
  // The same, but valid even while a writer is between the two copies of the head, or died there.
  static Result<WalIndex> read_published(const File& shm);
  // The page that the index lists for a frame, from 0. Zero if it lists none.
  static Result<uint32_t> page_of_frame(const File& shm, int64_t frame);

  // Otherwise it is being written, or its writer died, and the other fields are mere hints.
  bool valid = false;
  LogPosition end;
  Checksum checksum;          // Of the last committed frame.
  uint32_t commits = 0;       // Counts on through restarts of the log, and wraps.
  int64_t database_size = 0;  // Zero when no commit has stated it.
  int64_t backfilled = 0;     // Frames that a checkpoint has copied into the database file,
  int64_t attempted = 0;      // and that one has set out to copy.
  // While a reader's slot is locked, checkpoints copy no frame beyond its mark.
  std::array<uint32_t, 5> marks{};
};

}  // namespace rehome::replica
