// Published builds, and what an instance has run and is to run.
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

// Versions are only names. Of two builds, the one that was published first is the older.
struct Build {
  VersionName version;
  Time published_at;
  REHOME_FIELDS(version, published_at)
  bool operator==(const Build&) const = default;

  bool is_older_than(const Build& other) const { return published_at < other.published_at; }
};

REHOME_ENUM(RequestStatus, pending, failed, done)

struct UpdateRequest {
  std::string id;
  std::optional<Build> build;  // Nothing: the channel's, until an installer has resolved that.
  RequestStatus status = RequestStatus::pending;
  std::string reason;  // Why it failed.
  REHOME_FIELDS(id, build, status, reason)
  bool operator==(const UpdateRequest&) const = default;
};

// One for each host and box. Of two for one instance, the generation and then the counter tell the newer.
struct BuildState {
  static constexpr int64_t format = 1;
  HostName host;
  Incarnation incarnation;
  int64_t generation = 0;
  int64_t counter = 0;
  std::optional<Build> executed;
  std::optional<UpdateRequest> request;
  std::optional<Build> pin;
  bool manual = false;
  std::optional<Build> arrived_with;  // From a move or a return: what the first start here must run.
  REHOME_FIELDS(host, incarnation, generation, counter, executed, request, pin, manual, arrived_with)
  bool operator==(const BuildState&) const = default;
};

// The registry's copy.
struct BuildCopy {
  static constexpr int64_t format = 1;
  BuildState state;        // Newer than the store's from a landing until it is first written.
  std::string version;     // Of the stored object when it was last seen; empty for none.
  std::string stamp;       // Its stamp in the listing that led to the last refresh.
  bool unread = false;     // The last refresh failed.
  bool is_staged = false;  // The store has yet to get it.
  REHOME_FIELDS(state, version, stamp, unread, is_staged)
  bool operator==(const BuildCopy&) const = default;
};

}  // namespace rehome
