// The build state in the store, and the one function that writes it.
#pragma once

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/call.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/builds.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::builds {

struct VersionedState {
  std::optional<BuildState> state;  // Another incarnation's counts as none.
  std::string version;              // Empty when there is no object.
};

// Of an instance that has never run.
BuildState new_state(const Record& record);
// One listing shows which of a box's states have changed.
std::string states_prefix_of(const BoxName& box);

class StoredBuildState {
 public:
  // `store` is where the box keeps its leases.
  StoredBuildState(Context& context, const Key& key, const Record& record, std::string store,
                   const BoxName& box);

  const ObjectAddress& address() const { return address_; }
  // Code::corrupt for an object that cannot be used, which is then never written over.
  Result<VersionedState> read() const;

  // By compare-and-swap, with three tries; a state that `edit` leaves as it is is not written. It tries
  // `remembered` first, but only a successful swap proves that current, so all else leads to a real read.
  using Edit = std::function<Result<BuildState>(const std::optional<BuildState>&)>;
  Result<VersionedState> change(const Edit& edit,
                                const std::optional<VersionedState>& remembered = std::nullopt) const;

 private:
  Result<VersionedState> write(const VersionedState& present, BuildState next) const;

  Context& context_;
  const Key& key_;
  Incarnation incarnation_;
  ObjectAddress address_;
};

// It has the host's build lock for as long as it lives. The installer, starts and the carry all take that.
class LocalBuildState {
 public:
  static Result<LocalBuildState> open(Call& call, const Key& key, const Record& record);

  // Nothing until the first refresh.
  const std::optional<BuildCopy>& copy() const { return copy_; }
  // A failure keeps the last copy, and marks it unread.
  Status refresh(const std::optional<std::string>& stamp = std::nullopt);
  // Writes the store's state, and then the copy. The state is brought to the record's generation too.
  Result<BuildState> change(const std::function<Result<BuildState>(BuildState)>& edit);
  Status stage(BuildState carried);

 private:
  LocalBuildState(Call& call, const Key& key, const Record& record, FileLock lock);
  Result<BuildState> effective_state(const std::optional<BuildState>& stored) const;
  Status save_copy(const BuildCopy& copy);

  Call& call_;
  const Record& record_;
  StoredBuildState stored_;
  FileLock lock_;
  std::optional<BuildCopy> copy_;
};

}  // namespace rehome::builds
