// What a scan keeps in memory beside its ledger, so that the next one, in a pause, can pass over all that has
// not changed at the cost of one lstat each.
#pragma once

#include <deque>
#include <list>
#include <memory>

#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/walk.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::archiving {

// Of a path's device, inode, size, mtime and ctime. It is never 0.
uint64_t fingerprint_of(const struct stat& status);

class StatCache {
 public:
  // Of all outlines together: about 35 MB.
  static constexpr size_t max_nodes = 400'000;

  // They stand in the order of the walk, so a directory is followed by all that is below it.
  struct Node {
    uint32_t name = 0;
    uint32_t end = 0;  // The index after all that is below it.
    // While it has this one it is unchanged, and a directory has the same names. 0: it has to be looked at.
    uint64_t fingerprint = 0;
    int64_t offset = 0;  // In the ledger.
    int64_t bytes = 0;   // Of it and all below it, without holes.
    Digest digest;
  };

  explicit StatCache(WalkScope scope) : scope_(std::move(scope)) {}

  // Nodes are opened and closed as the tree's hash does that. The other two are for the innermost open one.
  void open(std::string_view name, uint64_t fingerprint, int64_t offset);
  void close(const Digest& digest);
  void add_bytes(int64_t bytes);
  // For the open directory so many levels below the top.
  void invalidate(size_t depth);
  // Once the ledger is published. False if the tree was too large.
  Result<bool> finish(const FileListWriter& file_list);

  const WalkScope& scope() const { return scope_; }
  const std::string& file_list_identity() const { return file_list_identity_; }
  const std::deque<Node>& nodes() const { return nodes_; }
  const char* name(const Node& node) const { return &names_[node.name]; }
  // The ledger's lines for the nodes from `first` up to `end`.
  Extent lines(size_t first, size_t end) const;

 private:
  WalkScope scope_;
  std::deque<Node> nodes_;
  std::string names_;  // Each with a NUL after it.
  std::vector<size_t> open_;
  bool is_too_large_ = false;
  int64_t lines_end_ = 0;
  std::string file_list_identity_;
};

// Those of the latest ledgers, by their paths. Many threads may use it at once.
class StatCaches {
 public:
  std::shared_ptr<const StatCache> find(const Path& file_list);
  void keep(const Path& file_list, StatCache stat_cache);
  // That one, and those whose ledgers are gone.
  void forget(const Path& file_list);

 private:
  Mutex mutex_;
  std::list<std::pair<Path, std::shared_ptr<const StatCache>>> latest_first_ GUARDED_BY(mutex_);
};

class UnchangedSubtrees {
 public:
  // An entry with all that is below it.
  struct Subtree {
    const Digest& digest;
    int64_t entries;
    int64_t bytes;
    Extent lines;  // Of the ledger.
  };

  // Takes an lstat of every path, on several cores. Nothing unless there is an outline of this very ledger,
  // and of the same scope.
  static Result<std::optional<UnchangedSubtrees>> find(const Context& context, StatCaches& stat_caches,
                                                       const Path& file_list, const WalkScope& scope);

  const StoredFileList& file_list() const { return file_list_; }
  // The ledger without what is unchanged.
  Result<FileListReader> changed_entries() const;

  // A walk asks this of each name, and tells of each directory that it enters, in its order.
  std::optional<Subtree> skip_if_unchanged(const std::string& directory, std::string_view name);
  void enter(const std::string& directory);
  // After the walk. Otherwise something has vanished since its lstat, and `rest_of_ledger` lacked it.
  bool has_skipped_all() const { return to_skip_ == 0; }

 private:
  struct Entered {
    std::string path;
    size_t next = 0;
    size_t end = 0;
  };

  UnchangedSubtrees(std::shared_ptr<const StatCache> stat_cache, StoredFileList file_list,
                    std::vector<char> is_same);

  std::shared_ptr<const StatCache> stat_cache_;
  StoredFileList file_list_;
  std::vector<char> is_unchanged_;  // By node.
  std::vector<size_t> changed_;
  size_t to_skip_ = 0;
  std::vector<Entered> entered_;
  std::optional<size_t> latest_ = 0;  // The node of the name that was asked about last.
};

}  // namespace rehome::archiving
