// From what a walk found to an entry. It opens no file: closing a database would drop this process's
// locks on it.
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

// Whether a file or a symlink looks as it did when it was listed.
bool has_same_stamp(const ListedEntry& listed, const struct stat& status);

// Serves one walk. Of an inode's names, a listed database or else the first that was kept stands for it,
// and the others are links to that.
class EntryReader {
 public:
  explicit EntryReader(const WalkScope& scope);

  bool is_link(const WalkEntry& found) const;
  // Nothing when it has vanished. It neither stays behind nor is refused.
  Result<std::optional<Entry>> describe(const WalkEntry& found);
  void keep(const WalkEntry& found);

 private:
  Result<std::optional<Entry>> name_acl_entries(Entry entry);

  Path top_;
  AccountCache users_{AccountCache::Table::users};
  AccountCache groups_{AccountCache::Table::groups};
  std::map<Inode, std::string> shared_;
};

}  // namespace rehome::archiving
