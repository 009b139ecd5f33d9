// Makes the scan in a live move's pause cost one lstat for each unchanged path. An earlier scan leaves a
// StatCache in memory. In the pause, UnchangedSubtrees compares it with the disk, and tells the scan what to
// skip.
#pragma once

#include <deque>
#include <list>
#include <memory>

#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/walk.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::archiving {

// Returns a hash of the device, inode, size, mtime and ctime. It is never 0.
uint64_t fingerprint_of(const struct stat& status);

// A fingerprint, a digest and a position in the file list for each entry of a tree. One scan fills it. After
// that it is read-only, and any thread may use it.
class StatCache {
 public:
  // The limit for one cache, and for all caches together. It comes to about 35 MB.
  static constexpr size_t max_nodes = 400'000;

  // Nodes are in walk order, so a directory is followed by everything below it.
  struct Node {
    uint32_t name = 0;  // An offset into `names_`.
    uint32_t end = 0;   // The index of the first node that is not below this one.
    // While the path has this fingerprint it is unchanged, and a directory has the same names in it. 0 means
    // that the path must always be examined.
    uint64_t fingerprint = 0;
    int64_t offset = 0;  // Of the entry's line in the file list.
    int64_t bytes = 0;   // The content of this node and all below it, without holes.
    Digest digest;
  };

  explicit StatCache(WalkScope scope) : scope_(std::move(scope)) {}

  // The scan opens a node for each entry, and closes it when TreeHash has its digest. close() and add_bytes()
  // apply to the innermost open node.
  void open(std::string_view name, uint64_t fingerprint, int64_t offset);
  void close(const Digest& digest);
  void add_bytes(int64_t bytes);
  // Clears the fingerprint of the open directory that is `depth` levels below the top.
  void invalidate(size_t depth);
  // Call this once the file list is published. Returns false if the tree was too large to cache.
  Result<bool> finish(const FileListWriter& file_list);

  const WalkScope& scope() const { return scope_; }
  const std::string& file_list_identity() const { return file_list_identity_; }
  const std::deque<Node>& nodes() const { return nodes_; }
  const char* name(const Node& node) const { return &names_[node.name]; }
  // Returns the range of the file list that holds the nodes from `first` up to, but not including, `end`.
  Extent lines(size_t first, size_t end) const;

 private:
  WalkScope scope_;
  std::deque<Node> nodes_;
  std::string names_;  // Each name is followed by a NUL.
  std::vector<size_t> open_;
  bool is_too_large_ = false;
  int64_t lines_end_ = 0;
  std::string file_list_identity_;
};

// The caches of the latest file lists, by the lists' paths. Thread-safe.
class StatCaches {
 public:
  // Returns null if there is no cache for that list.
  std::shared_ptr<const StatCache> find(const Path& file_list);
  // Stores a cache, and evicts the oldest ones if there are too many nodes in all.
  void keep(const Path& file_list, StatCache stat_cache);
  // Drops the cache of that list, and those of all lists that no longer exist.
  void forget(const Path& file_list);

 private:
  Mutex mutex_;
  std::list<std::pair<Path, std::shared_ptr<const StatCache>>> latest_first_ GUARDED_BY(mutex_);
};

// The parts of a tree that still match a StatCache. It serves one scan. Not thread-safe.
class UnchangedSubtrees {
 public:
  // An entry with everything below it.
  struct Subtree {
    const Digest& digest;
    int64_t entries;
    int64_t bytes;
    Extent lines;  // Its range in the file list.
  };

  // Calls lstat on every cached path, on several cores. Returns nothing unless there is a cache for exactly
  // this file list and the same scope.
  static Result<std::optional<UnchangedSubtrees>> find(const Context& context, StatCaches& stat_caches,
                                                       const Path& file_list, const WalkScope& scope);

  const StoredFileList& file_list() const { return file_list_; }
  // Returns a reader of the file list without the unchanged subtrees.
  Result<FileListReader> changed_entries() const;

  // The scan calls this for each name, in walk order. If it returns a subtree, the scan must skip that name.
  std::optional<Subtree> skip_if_unchanged(const std::string& directory, std::string_view name);
  // The scan calls this for each directory that it enters, starting with the top.
  void enter(const std::string& directory);
  // Check this after the walk. False means that a subtree vanished after its lstat. The scan has then missed
  // its removal, since changed_entries() left it out.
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
