// Enforces the limits on what a tree may hold, and words the notes about what stays behind. Surveys and scans
// share it, so that they refuse the same things.
#pragma once

#include "plugins/data/archive/entry.h"
#include "plugins/data/archive/walk.h"
#include "sdk/cpp/hooks/data.h"

namespace rehome::archiving {

// The limit on one entry's xattrs, including their names. It ensures that an entry fits into a segment.
constexpr size_t max_xattr_bytes = size_t{256} << 10U;

// Counts the entries and bytes of one walk. A refusal is Code::invalid, and names the path and the setting
// that lifts it. Not thread-safe.
class TreeLimits {
 public:
  TreeLimits(Path top, const Selection& selection)
      : top_(std::move(top)), max_entries_(selection.max_entries), max_bytes_(selection.max_bytes) {}

  // Refuses a device or an overlong path. Counts the entry, unless it is the top or stays behind.
  Status admit(const WalkEntry& found);
  // Refuses xattrs that are too large.
  Status admit(const Entry& entry) const;
  // These add to the totals, and refuse if one would pass its limit. `path` is for the message.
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

// Appends a note, unless there are already 100.
void add_note(std::vector<Note>& notes, std::string_view path, std::string reason);
// Appends a note on why `found` stays behind. Paths that the operator excluded take at most half of the
// notes, so that they cannot crowd out unexpected ones.
void note_left_behind(std::vector<Note>& notes, const WalkEntry& found);

}  // namespace rehome::archiving
