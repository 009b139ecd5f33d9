// Turns what a walk found into an Entry, by reading owners' names, xattrs and symlink targets and by
// detecting hard links. Scans and surveys use it. It opens no file, because closing a database would drop
// this process's locks on it.
#pragma once

#include <map>

#include "plugins/data/archive/accounts.h"
#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/walk.h"

namespace rehome::archiving {

using Inode = std::pair<dev_t, ino_t>;
inline Inode inode_of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
inline FileTime file_time_of(const timespec& time) { return {time.tv_sec, time.tv_nsec}; }
inline FileStamp stamp_of(const struct stat& status) {
  return {static_cast<int64_t>(status.st_ino), file_time_of(status.st_ctim)};
}

// Returns true if a file or a symlink has the same inode, times and size as when it was listed.
bool has_same_stamp(const ListedEntry& listed, const struct stat& status);

// Serves one walk. Of the names of one inode, a database of the scope is the original, or else the first name
// passed to keep(). The others become links to it. Not thread-safe.
class EntryReader {
 public:
  explicit EntryReader(const WalkScope& scope);

  // Returns true if another name is the original of this inode.
  bool is_link(const WalkEntry& found) const;
  // Returns nothing if the path has vanished. `found` must be one that neither stays behind nor is refused.
  Result<std::optional<Entry>> describe(const WalkEntry& found);
  // Records that the caller has included `found`, so that later names of its inode become links to it.
  void keep(const WalkEntry& found);

 private:
  Result<std::optional<Entry>> name_acl_entries(Entry entry);

  Path top_;
  AccountCache users_{AccountCache::Table::users};
  AccountCache groups_{AccountCache::Table::groups};
  std::map<Inode, std::string> shared_;
};

}  // namespace rehome::archiving
