// A tree under construction, and the only way into it: by descriptor, and through no symlink.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/paths.h"
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/files/trickle.h"

namespace rehome::archiving {

class TouchedPaths {
 public:
  static TouchedPaths everything() {
    TouchedPaths all;
    all.is_everything_ = true;
    return all;
  }

  // With the directories above it, which were unlocked on the way.
  void add(std::string_view path) {
    constexpr size_t most = 2048;
    if (has(path)) return;
    while (paths_.emplace(path).second) path = parent_part(path);
    if (paths_.size() > most) *this = everything();
  }

  bool has(std::string_view path) const { return is_everything_ || paths_.contains(path); }
  bool is_everything() const { return is_everything_; }
  // Empty when it is everything.
  const std::set<std::string, std::less<>>& paths() const { return paths_; }

 private:
  bool is_everything_ = false;
  std::set<std::string, std::less<>> paths_;
};

struct ExistingEntry {
  NameInDir location;
  struct stat status;
};

class StagedTree {
 public:
  // The top need not exist yet, but its parent must.
  static Result<StagedTree> open(const Path& top);

  // A place is good until the next is asked for. `make_way` creates missing directories above it, and
  // fails with Code::corrupt where something else stands; `find` then gives nothing, in both cases.
  // Both unlock the directories on the way: one that shuts its owner out becomes private and writable.
  Result<NameInDir> make_parents(std::string_view path);
  Result<std::optional<NameInDir>> find(std::string_view path);
  Result<std::optional<ExistingEntry>> find_existing(std::string_view path);

  // Nothing when it is absent.
  Result<std::optional<struct stat>> inspect(const NameInDir& location, std::string_view path) const;
  // Removes whatever is there, if anything.
  Status clear(const NameInDir& location, std::string_view path) const;
  Status set_mode(const NameInDir& location, std::string_view path, mode_t mode) const;
  // Makes what was done there durable. A few paths do not wait for all else on their file system.
  Status sync(const TouchedPaths& touched);

  const Path& top() const { return top_; }
  // From errno.
  Failure failed(std::string_view action, std::string_view path) const;

 private:
  enum class Parents { as_they_are, unlocked, made };

  StagedTree(Path top, File outside) : top_(std::move(top)), outside_(std::move(outside)) {}
  Result<std::optional<NameInDir>> reach(std::string_view path, Parents parents);
  Result<bool> sync_each(const TouchedPaths& touched);

  Path top_;
  File outside_;
  Fd parent_;
  std::string parent_path_;
};

// It makes directories, symlinks and content, all private and writable. Links, databases and metadata wait
// for a Completion. What an earlier one has locked is made private and writable again.
class TreeBuilder final : public ChangeSink {
 public:
  explicit TreeBuilder(StagedTree& tree, int64_t reserve = 0) : tree_(tree), reserve_(tree.top(), reserve) {}

  Status remove(const std::string& path) override;
  Status put(const Entry& entry) override;
  Status patch(const Entry& entry) override;
  Status write(int64_t offset, std::string_view bytes) override;
  Status punch(const Extent& hole) override;
  // Before the tree is synced.
  Status finish() { return trickle_.finish(); }

 private:
  Status open_file(const NameInDir& location, const Entry& entry);

  StagedTree& tree_;
  DiskReserve reserve_;
  File latest_{Fd(), Path()};
  Trickle trickle_;
};

}  // namespace rehome::archiving
