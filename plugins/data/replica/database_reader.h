// Reads one database for a round: only the blocks that may have changed, where a follower knows them.
#pragma once

#include "plugins/data/replica/change_tracker.h"
#include "plugins/data/replica/image_scanner.h"
#include "plugins/data/replica/scratch_copy.h"
#include "plugins/data/replica/wal/locks.h"

namespace rehome::replica {

class DatabaseReader {
 public:
  // `following` and `base` may be null.
  DatabaseReader(Context& context, ChangeTracker* tracker, const DatabaseLocation& location, Path path,
                 const Database* base)
      : context_(context), tracker_(tracker), location_(location), path_(std::move(path)), base_(base) {}

  // Call one of these first. Each says whether the database is there. `databases` are the instance's files.
  Result<bool> open_stopped();
  Result<bool> open_running(const std::vector<Path>& databases);
  // By a scratch copy if it can, and otherwise as `open_running` does.
  Result<bool> open_scratch_copy(ScratchSpace& scratch);

  const Image& image() const { return *image_; }
  // Gives `use` every block that may differ from the base's, in order.
  Status read(ImageScanner& scanner, const ImageScanner::Use& use);
  // Takes the digest of what was read from a running app, and says whether that is as of one commit.
  Result<bool> finish_running(const Digest& digest);

 private:
  std::optional<BlockSet> changed_blocks() const;
  void plan(BlockSet blocks);
  Status copy_while_blocking(Deadline unblock_at);

  Context& context_;
  ChangeTracker* tracker_;
  const DatabaseLocation& location_;
  Path path_;
  const Database* base_;

  std::optional<Image> image_;
  std::optional<WalPosition> position_;
  std::optional<std::vector<Extent>> extents_;  // Nothing: the whole image.
  std::vector<Chunk> copied_;                   // The first of them, not yet hashed.
  bool is_at_one_commit_ = false;
  std::optional<DatabaseStamp> idle_stamp_;
};

}  // namespace rehome::replica
