// An instance's build state on this box: the store's, and the registry's copy of it. The newer of the two
// applies, so a state that was staged by a landing, or that the store has lost, never reads as new.
#pragma once

#include "plugins/features/builds/state_slot.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::builds {

// It has the host's build lock for as long as it lives. The installer, starts and the carry all take that.
class OwnState {
 public:
  static Result<OwnState> open(Call& call, const Key& key, const Record& record);

  // Nothing until the first refresh.
  const std::optional<BuildCopy>& copy() const { return copy_; }
  // A failure keeps the last copy, and marks it unread.
  Status refresh(const std::optional<std::string>& stamp = std::nullopt);
  // Writes the store's state, and then the copy. The state is brought to the record's generation too.
  Result<BuildState> change(const std::function<Result<BuildState>(BuildState)>& edit);
  Status stage(BuildState carried);

 private:
  OwnState(Call& call, const Key& key, const Record& record, FileLock lock);
  Result<BuildState> applying(const std::optional<BuildState>& stored) const;
  Status keep(const BuildCopy& copy);

  Call& call_;
  const Record& record_;
  StateSlot slot_;
  FileLock lock_;
  std::optional<BuildCopy> copy_;
};

}  // namespace rehome::builds
