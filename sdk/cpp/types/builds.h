// Published builds, and the state that says which build an instance has run and is to run. The builds plugin
// owns these; seals and the registry carry them. See docs/builds.md.
#pragma once

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

namespace name_kinds {
// clang-format off
struct Version { static constexpr const char* noun = "version"; };
struct Channel { static constexpr const char* noun = "channel name"; };
// clang-format on
}  // namespace name_kinds

using VersionName = Name<name_kinds::Version>;
using ChannelName = Name<name_kinds::Channel>;

// One published build of an app. A version is only a name: of two builds, the one that was published first is
// the older.
struct Build {
  VersionName version;
  Time published_at;
  REHOME_FIELDS(version, published_at)
  bool operator==(const Build&) const = default;

  bool is_older_than(const Build& other) const { return published_at < other.published_at; }
};

// A request is done once its build has run. It has failed if that build cannot be verified, or a newer one
// ran first.
REHOME_ENUM(RequestStatus, pending, failed, done)

// An operator's request, from `rehome build update`, that an instance run a certain build.
struct UpdateRequest {
  std::string id;  // Random. It tells this request from an earlier one for the same build.
  // Unset means the channel's build, until the holder's installer has looked that up.
  std::optional<Build> build;
  RequestStatus status = RequestStatus::pending;
  std::string reason;  // Why the request failed.
  REHOME_FIELDS(id, build, status, reason)
  bool operator==(const UpdateRequest&) const = default;
};

// The build state of one instance on one box, which is kept in the store. Of two states for the same
// instance, the one with the higher generation, and then the higher counter, is the newer.
struct BuildState {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  int64_t generation = 0;         // The record's generation when this state was written.
  int64_t counter = 0;            // Rises with every write.
  std::optional<Build> executed;  // The build that last ran.
  std::optional<UpdateRequest> request;
  std::optional<Build> pin;  // The build that the instance is pinned to.
  bool manual = false;       // Set by `rehome build hold`: the instance does not follow its channel.
  // The build that came with a move or a rollback, which the first start on this box must run.
  std::optional<Build> arrived_with;
  REHOME_FIELDS(host, incarnation, generation, counter, executed, request, pin, manual, arrived_with)
  bool operator==(const BuildState&) const = default;
};

// The registry's copy of a build state. It lets an app restart without the store, and guards against a store
// that loses the state.
struct BuildCopy {
  static constexpr int64_t format = 1;
  BuildState state;        // After a landing, this is newer than the store's until it is first written there.
  std::string version;     // The stored object's version when it was last seen, or empty if there was none.
  std::string stamp;       // The object's stamp in the listing that led to the last refresh.
  bool unread = false;     // The last refresh failed.
  bool is_staged = false;  // `state` has not been written to the store yet.
  REHOME_FIELDS(state, version, stamp, unread, is_staged)
  bool operator==(const BuildCopy&) const = default;
};

}  // namespace rehome
