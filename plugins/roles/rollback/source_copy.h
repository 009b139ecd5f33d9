// The source's own copy of the instance during a rollback. This compares it with the seal, applies the
// target's changes to it in place, and can take those changes back.
#pragma once

#include "plugins/roles/rollback/rollback.h"
#include "sdk/cpp/hooks/data.h"

namespace rehome::rollback {

// Every method that changes the directory requires a stopped and fenced app. Progress is saved in the
// rollback's journal, and whatever is overwritten is first parked in an undo log, so the work can go on after
// a crash. In the methods, `sealed` is the move's seal and `cache` is the box's `audit_cache`.
class SourceCopy {
 public:
  // `move` is the id of the move that is rolling back. The other arguments must outlive this.
  SourceCopy(Call& call, const Instance& instance, std::string move, Journal<Entries>& journal)
      : call_(call), instance_(instance), move_(std::move(move)), journal_(journal) {}

  // Returns whether the directory and its marker are in place, with more in it than SQLite's sidecar files.
  Result<bool> is_there() const;
  // Fails with Code::conflict unless the copy matches the seal.
  Status compare_with(const Seal& sealed, const Path& cache);

  // Applies the return to a copy that matches `sealed`, and checks the result against `returned`. It fails on
  // damage that the sealed copy does not have, and returns SQLite's other findings. After an error, call
  // `undo`.
  Result<std::string> patch(const Key& key, const Seal& sealed, const Seal& returned, const Path& cache);
  // Takes back a complete or partial `patch`. Anything that others have written since may remain.
  Status undo();
  // Makes the copy match the seal again, even if others have written to it since the patch. If the undo log
  // is not enough, it downloads the sealed rounds.
  Status restore(const Key& key, const Seal& sealed, const Path& cache);
  // Allows `rehome prune` to remove the data that a patch has replaced.
  void mark_replaced_prunable(Time compared_at) const;

  // These two take over a rollback that rehome 0.1 began, which parked the whole copy and built a second one
  // from it. `discard_rebuild` frees the space of the second copy, and needs none itself. `unpark` puts the
  // first back. Both do nothing in any other rollback.
  Status discard_rebuild(const LaneId& return_lane);
  Status unpark();

  // Cleans up if the move ended while the copy was being changed. A partial patch is undone.
  Status settle();

 private:
  Parking parking(std::string_view label) const;
  Path parked_folder(std::string_view label) const;
  Result<PatchedFiles> apply_rounds(const Key& key, const Seal& seal, Round base, const Path& parked,
                                    bool keeps_excluded);
  // Returns the databases that the return changed or added.
  Result<std::vector<DatabaseFile>> apply_return(const Key& key, const Seal& sealed, const Seal& returned,
                                                 const Path& cache);
  // Fails unless the sealed copy already has all of the damage `returned`. The copy must match `sealed`.
  Status require_no_new_damage(const Seal& sealed, const std::vector<Damage>& returned);

  Call& call_;
  const Instance& instance_;
  std::string move_;
  Journal<Entries>& journal_;
};

}  // namespace rehome::rollback
