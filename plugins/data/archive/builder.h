// Making changes to a tree under construction.
#pragma once

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/tree.h"
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/files/trickle.h"

namespace rehome::archiving {

// It makes directories, symlinks and content, all private and writable. Links, databases and metadata wait
// for a Completion. What an earlier one has locked is made private and writable again.
class Builder final : public Changes {
 public:
  explicit Builder(Tree& tree, int64_t reserve = 0) : tree_(tree), reserve_(tree.top(), reserve) {}

  Status remove(const std::string& path) override;
  Status put(const Entry& entry) override;
  Status patch(const Entry& entry) override;
  Status write(int64_t offset, std::string_view bytes) override;
  Status punch(const Extent& hole) override;
  // Before the tree is synced.
  Status finish() { return trickle_.finish(); }

 private:
  Status open_file(const Place& place, const Entry& entry);

  Tree& tree_;
  DiskReserve reserve_;
  File latest_{Fd(), Path()};
  Trickle trickle_;
};

}  // namespace rehome::archiving
