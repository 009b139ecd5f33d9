// Reads and writes an instance's build state: the build that it last ran, its pin, its hold and its update
// request.
//
// The state is an object in the store, beside the holder's lease, and the holder's registry keeps a copy. The
// newer of the two applies. So an instance is not mistaken for a new one when a landing has put the state
// only in the registry, or when the store has lost it.
#pragma once

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/builds.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/os/files.h"

namespace rehome::builds {

// A stored build state, with the version that a compare-and-swap needs.
struct VersionedState {
  std::optional<BuildState> state;  // Empty if there is none, or it is another incarnation's.
  std::string version;              // Empty if there is no object.
};

// Returns the state of an instance that has never run.
BuildState new_state(const Record& record);
// Returns the key prefix of a box's build states. One listing of it shows which have changed.
std::string states_prefix_of(const BoxName& box);
// Returns the file of the host's build lock. See LocalBuildState.
Path build_lock_file(const BoxInfo& box, const HostName& host);

// The object in the store, which any box may change. It borrows `context` and `key`.
class StoredBuildState {
 public:
  // `store` is the store in which `box` keeps its leases.
  StoredBuildState(Context& context, const Key& key, const Record& record, std::string store,
                   const BoxName& box);

  const ObjectAddress& address() const { return address_; }
  // Fails with Code::corrupt if the object cannot be used. `change` never overwrites such an object.
  Result<VersionedState> read() const;

  // Computes the new state from the stored one. It may be called several times.
  using Edit = std::function<Result<BuildState>(const std::optional<BuildState>&)>;
  // Applies `edit` by compare-and-swap, with three attempts, and returns the resulting state. An unchanged
  // state is not written. To save a read, it first tries the swap on `remembered`. Only a successful swap
  // proves that `remembered` is current, so any other result leads to a real read.
  Result<VersionedState> change(const Edit& edit,
                                const std::optional<VersionedState>& remembered = std::nullopt) const;

 private:
  Result<VersionedState> write(const VersionedState& present, BuildState next) const;

  Context& context_;
  const Key& key_;
  Incarnation incarnation_;
  ObjectAddress address_;
};

// The state as the holder sees it: the stored object together with the registry's copy. It holds the host's
// build lock for as long as it lives, which orders the installer, starts and moves.
class LocalBuildState {
 public:
  // Blocks until it has the lock, and reads the registry's copy. It borrows all three arguments.
  static Result<LocalBuildState> open(Call& call, const Key& key, const Record& record);

  // The registry's copy. Empty if this incarnation has none yet.
  const std::optional<BuildCopy>& copy() const { return copy_; }
  // Updates the copy from the store. If the read fails, the last copy is kept and marked `unread`. `stamp` is
  // the object's stamp in the listing that led to this call.
  Status refresh(const std::optional<std::string>& stamp = std::nullopt);
  // Applies `edit` to the state that applies, after raising it to the record's generation. It writes the
  // store first, and then the copy.
  Result<BuildState> change(const std::function<Result<BuildState>(BuildState)>& edit);
  // Puts a state that a move has carried into the registry only, unless the copy there is newer. The next
  // `change` writes it to the store.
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
