// Which blocks a log's commits change. It relies on no lock: it proves that it has seen every commit, by the
// chain of checksums within one run of the log and by the index's count of commits across a restart.
#pragma once

#include "plugins/data/replica/wal/block_set.h"
#include "plugins/data/replica/wal/wal_format.h"

namespace rehome::replica {

class WalTail {
 public:
  // Reads on to the last commit of a valid index. False if the log was overwritten meanwhile.
  Result<bool> advance(const File& log, const WalIndex& index);
  // The index may have been built anew, with its count from zero. So the next advance proves something only
  // if it finds the same run.
  void distrust_count() { count_holds_ = false; }
  // The log has been checkpointed to its end and deleted.
  void end_log();
  // The blocks since the last call, or since the log's start. Nothing if a commit may have been missed.
  std::optional<BlockSet> take(bool reading);

 private:
  // One run of the log, from a restart to the next.
  struct Run {
    int64_t salts = 0;
    std::optional<WalCursor> cursor;
    BlockSet blocks;
    int64_t largest_size = 0;
    // Checkpoints skip frames beyond a shrunken end, so the file may lack what the log shows there.
    BlockSet cut_off;
  };

  Result<bool> step(const File& log, Run& run);
  Result<bool> read_to(const File& log, Run& run, const WalIndex& index);
  Result<bool> cross_restart(const File& log, const WalIndex& index);

  std::optional<Run> run_;
  // The index's count at the last commit that was read.
  uint32_t commits_ = 0;
  bool count_holds_ = true;
  int64_t database_size_ = 0;
  BlockSet changed_;
  BlockSet being_read_;
  bool missed_ = false;
};

}  // namespace rehome::replica
