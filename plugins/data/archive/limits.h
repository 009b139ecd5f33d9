// What the archive refuses to take, and what it says of that which stays behind.
#pragma once

#include "plugins/data/archive/entry.h"
#include "plugins/data/archive/walk.h"
#include "sdk/cpp/hooks/data.h"

namespace rehome::archiving {

// Of one entry's xattrs, names included, so that an entry always fits into a segment.
constexpr size_t max_xattr_bytes = size_t{256} << 10U;

// Each refusal names the path, and the setting that gets past it.
class TreeLimits {
 public:
  TreeLimits(Path top, const Selection& selection)
      : top_(std::move(top)), max_entries_(selection.max_entries), max_bytes_(selection.max_bytes) {}

  // Counts it, unless it is the top or stays behind.
  Status admit(const WalkEntry& found);
  Status admit(const Entry& entry) const;
  Status admit(std::string_view path, int64_t more_bytes);
  Status admit_entries(std::string_view path, int64_t more);

  int64_t entries() const { return entries_; }
  int64_t bytes() const { return bytes_; }

 private:
  Failure refusal(std::string_view path, std::string_view fault) const;

  Path top_;
  int64_t max_entries_;
  int64_t max_bytes_;
  int64_t entries_ = 0;
  int64_t bytes_ = 0;
};

// Keeps the first 100.
void add_note(std::vector<Note>& notes, std::string_view path, std::string reason);
// What the operator has excluded takes at most half of the room, so that it hides no surprise.
void note_left_behind(std::vector<Note>& notes, const WalkEntry& found);

}  // namespace rehome::archiving
