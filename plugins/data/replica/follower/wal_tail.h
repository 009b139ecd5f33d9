// Reads new frames from a WAL and collects the blocks that they change, for AttachedWal. It relies on no
// lock. It proves that it has seen every commit by the chain of checksums within one run of the WAL, and by
// the index's commit count across a restart.
#pragma once

#include "plugins/data/replica/wal/block_set.h"
#include "plugins/data/replica/wal/wal_format.h"

namespace rehome::replica {

class WalTail {
 public:
  // Reads up to the last commit of `index`, which must be valid. Returns false if the WAL was overwritten
  // meanwhile.
  Result<bool> advance(const File& log, const WalIndex& index);
  // Call this if the index may have been rebuilt, which resets its commit count. The next advance() then
  // counts as having missed a commit unless it finds the same run.
  void distrust_count() { count_holds_ = false; }
  // Call this once the WAL has been fully checkpointed and deleted.
  void end_log();
  // Returns the blocks that changed since the last call, or since the start of the WAL. Returns nothing if a
  // commit may have been missed. `reading` is FollowerRequest::reading.
  std::optional<BlockSet> take(bool reading);

 private:
  // One run of the WAL, from a restart to the next.
  struct Run {
    int64_t salts = 0;
    std::optional<WalCursor> cursor;
    BlockSet blocks;
    int64_t largest_size = 0;
    // The blocks past the end of a database that shrank. Checkpoints skip their frames, so the database file
    // may differ there from what the WAL showed.
    BlockSet cut_off;
  };

  Result<bool> step(const File& log, Run& run);
  Result<bool> read_to(const File& log, Run& run, const WalIndex& index);
  Result<bool> cross_restart(const File& log, const WalIndex& index);

  std::optional<Run> run_;
  // The index's commit count at the last commit that was read.
  uint32_t commits_ = 0;
  bool count_holds_ = true;
  int64_t database_size_ = 0;
  BlockSet changed_;
  BlockSet being_read_;  // The blocks that the agent may be reading from the WAL.
  bool missed_ = false;
};

}  // namespace rehome::replica
