// What may run. The installer, every start and the release item all ask this.
#pragma once

#include "sdk/cpp/types/builds.h"

namespace rehome::builds {

struct Channel {
  std::optional<Build> build;  // Nothing until one is promoted.
  Time promoted_at;
  // The operator has vouched that `build` can open the data of this one, and of all before it.
  std::optional<Build> goes_back_from;
  REHOME_FIELDS(build, promoted_at, goes_back_from)
};

enum class ChoiceReason { arrival, pin, request, manual, channel };

struct Choice {
  Build build;
  ChoiceReason reason;
};

// Nothing when it is up to the channel, and that is not given or has no build. A channel never takes an
// instance back to a build older than the one that it last ran, unless that was vouched for.
std::optional<Choice> choose(const BuildState& state, const std::optional<Channel>& channel,
                             const std::optional<Build>& installed);

bool is_pending(const std::optional<UpdateRequest>& request);
// With what an installer made of its request, if that is still pending. It never records a success.
BuildState with_request_outcome(BuildState state, const std::optional<UpdateRequest>& outcome);
// A pending request is done by its own build, and fails once a newer one has had the data.
BuildState after_exec(BuildState state, const Build& build);
bool is_newer(const BuildState& one, const BuildState& other);

}  // namespace rehome::builds
