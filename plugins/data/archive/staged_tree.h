// Writes a tree that is under construction: a staging directory, or the draft of a copy. All access goes
// through directory descriptors and follows no symlink, so a segment cannot make rehome write outside the
// tree. None of the classes is thread-safe.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/paths.h"
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/files/syncing_writer.h"

namespace rehome::archiving {

// The paths at which a tree was changed, so that only those need to be synced and assembled. Beyond 2,048
// paths it stands for the whole tree.
class TouchedPaths {
 public:
  static TouchedPaths everything() {
    TouchedPaths all;
    all.is_everything_ = true;
    return all;
  }

  // Also adds the directories above the path, whose modes may have been changed to reach it.
  void add(std::string_view path) {
    constexpr size_t most = 2048;
    if (has(path)) return;
    while (paths_.emplace(path).second) path = parent_part(path);
    if (paths_.size() > most) *this = everything();
  }

  bool has(std::string_view path) const { return is_everything_ || paths_.contains(path); }
  bool is_everything() const { return is_everything_; }
  // Empty if is_everything().
  const std::set<std::string, std::less<>>& paths() const { return paths_; }

 private:
  bool is_everything_ = false;
  std::set<std::string, std::less<>> paths_;
};

struct ExistingEntry {
  NameInDir location;
  struct stat status;
};

// Resolves paths within the tree. A NameInDir that it returns is valid only until the next lookup or sync().
// A lookup makes each parent directory private and writable if its mode locks the owner out. Where a function
// takes both a location and a path, the path is for error messages.
class StagedTree {
 public:
  // `top` need not exist yet, but its parent must.
  static Result<StagedTree> open(const Path& top);

  // Creates any missing parent directories. Fails with Code::corrupt if a parent is not a directory.
  Result<NameInDir> make_parents(std::string_view path);
  // Returns nothing if a parent is missing or is not a directory.
  Result<std::optional<NameInDir>> find(std::string_view path);
  // Like find(), but also returns nothing if the path itself is absent.
  Result<std::optional<ExistingEntry>> find_existing(std::string_view path);

  // Returns nothing if the name is absent.
  Result<std::optional<struct stat>> inspect(const NameInDir& location, std::string_view path) const;
  // Removes the name, with everything below it, if it exists.
  Status clear(const NameInDir& location, std::string_view path) const;
  Status set_mode(const NameInDir& location, std::string_view path, mode_t mode) const;
  // Makes the changes at those paths durable. A few paths are synced one by one, so that the call need not
  // wait for the rest of the file system.
  Status sync(const TouchedPaths& touched);

  const Path& top() const { return top_; }
  // Returns an error for the current errno.
  Failure failed(std::string_view action, std::string_view path) const;

 private:
  enum class Parents { as_they_are, unlocked, made };

  StagedTree(Path top, File outside) : top_(std::move(top)), outside_(std::move(outside)) {}
  Result<std::optional<NameInDir>> reach(std::string_view path, Parents parents);
  Result<bool> sync_each(const TouchedPaths& touched);

  Path top_;
  File outside_;  // The parent of the top.
  Fd parent_;     // The directory of the last lookup, which is at `parent_path_`.
  std::string parent_path_;
};

// Applies changes to a StagedTree. It creates directories, symlinks and content, all private and writable,
// and leaves hard links, databases and metadata to TreeAssembler. An entry that was assembled earlier is made
// private and writable again when it changes.
class TreeBuilder final : public ChangeSink {
 public:
  // A change waits if it would leave fewer than `reserve` bytes free on the disk.
  explicit TreeBuilder(StagedTree& tree, int64_t reserve = 0) : tree_(tree), reserve_(tree.top(), reserve) {}

  Status remove(const std::string& path) override;
  Status put(const Entry& entry) override;
  Status patch(const Entry& entry) override;
  Status write(int64_t offset, std::string_view bytes) override;
  Status punch(const Extent& hole) override;
  // Call this before StagedTree::sync(). It returns any error of the syncs in the background.
  Status finish() { return syncing_writer_.finish(); }

 private:
  Status open_file(const NameInDir& location, const Entry& entry);

  StagedTree& tree_;
  DiskReserve reserve_;
  File latest_{Fd(), Path()};
  SyncingWriter syncing_writer_;
};

}  // namespace rehome::archiving
