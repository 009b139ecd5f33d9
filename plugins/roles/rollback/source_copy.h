// The source's own copy of the instance in a rollback: comparing it with the seal, applying the target's
// changes to it in place, and taking those back.
#pragma once

#include "plugins/roles/rollback/rollback.h"
#include "sdk/cpp/hooks/data.h"

namespace rehome::rollback {

// All that changes the directory requires a stopped and fenced app.
class SourceCopy {
 public:
  // `move` is the id of the move that rolls back.
  SourceCopy(Call& call, const Instance& instance, std::string move, Journal<Entries>& journal)
      : call_(call), instance_(instance), move_(std::move(move)), journal_(journal) {}

  Result<bool> is_there() const;
  // Fails with Code::conflict unless the copy is what was sealed.
  Status compare_with(const Seal& sealed, const Path& cache);

  // Applies the return to a copy that is as sealed, and checks the result against the return seal. After an
  // error, call `undo`. Damage that the sealed copy lacks is an error. The result is the rest of what SQLite
  // found or could not check.
  Result<std::string> patch(const Key& key, const Seal& sealed, const Seal& returned, const Path& cache);
  // Takes back a patch, or a part of one. If others may have written since, what they wrote may remain.
  Status undo();
  // Makes the copy what was sealed, whoever has written to it since the patch.
  Status restore(const Key& key, const Seal& sealed, const Path& cache);
  // Lets `rehome prune` remove what a patch has replaced.
  void mark_replaced_prunable(Time compared_at) const;

  // rehome 0.1 parked the whole copy, and built a second one from it. These two undo that. The first frees
  // the space of the second copy, and needs none itself.
  Status discard_rebuild(const LaneId& return_lane);
  Status unpark();

  // For a move that has ended while the copy was being changed.
  Status settle();

 private:
  Parking parking(std::string_view label) const;
  Path parked_folder(std::string_view label) const;
  Result<PatchedFiles> apply_rounds(const Key& key, const Seal& seal, Round base, const Path& parked,
                                    bool keeps_excluded);
  // Gives the databases that the return changed or added.
  Result<std::vector<DatabaseFile>> apply_return(const Key& key, const Seal& sealed, const Seal& returned,
                                                 const Path& cache);
  // Requires that the copy is as sealed.
  Status require_no_new_damage(const Seal& sealed, const std::vector<Damage>& returned);

  Call& call_;
  const Instance& instance_;
  std::string move_;
  Journal<Entries>& journal_;
};

}  // namespace rehome::rollback
