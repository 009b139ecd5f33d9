// Reads one database for a round, for send.cpp. If a follower knows which blocks have changed, only those are
// read. The reader also finds out whether what it read from a running app is as of one commit.
#pragma once

#include "plugins/data/replica/change_tracker.h"
#include "plugins/data/replica/image_scanner.h"
#include "plugins/data/replica/scratch_copy.h"
#include "plugins/data/replica/wal/locks.h"
#include "sdk/cpp/types/lane.h"

namespace rehome::replica {

// Call one of the open functions, then read(), and then finish_running() if the app is running. Not
// thread-safe.
class DatabaseReader {
 public:
  // `path` is relative to the instance's directory. `tracker` is null if there is no follower; otherwise the
  // caller holds its round lock. `base` is null if the base round lacks this database. What the pointers and
  // references name must outlive the reader.
  DatabaseReader(Context& context, ChangeTracker* tracker, const DatabaseLocation& location, Path path,
                 const Database* base)
      : context_(context), tracker_(tracker), location_(location), path_(std::move(path)), base_(base) {}

  // Each open function returns false if the database does not exist. This one is for a stopped app.
  Result<bool> open_stopped();
  // May hold up the app's checkpoints for about a second. `databases` are the files of all the instance's
  // databases.
  Result<bool> open_running(const std::vector<Path>& databases);
  // Reads from a scratch copy, which may pause the app. Falls back to open_running() if no copy can be made.
  Result<bool> open_scratch_copy(ScratchSpace& scratch);

  // Requires that an open function returned true.
  const Image& image() const { return *image_; }
  // Calls `use`, in order, with chunks that cover every block that may differ from the base.
  Status read(ImageScanner& scanner, const ImageScanner::Use& use);
  // `digest` is that of the image that was read. Returns true if that image is as of one commit.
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
  std::optional<std::vector<Extent>> extents_;  // What to read. Unset means the whole image.
  std::vector<Chunk> copied_;                   // The first extents, already read but not hashed.
  bool is_at_one_commit_ = false;
  std::optional<DatabaseStamp> idle_stamp_;
};

}  // namespace rehome::replica
