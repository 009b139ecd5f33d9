// The rules for which build an instance may run, as pure functions. The installer, every start and the
// `release` item of a landing all decide through them.
#pragma once

#include "sdk/cpp/types/builds.h"

namespace rehome::builds {

// A named pointer to a build, which `rehome build promote` sets.
struct Channel {
  std::optional<Build> build;  // Empty until a build is promoted.
  Time promoted_at;
  // Set if the last promotion went back to an older build. The operator has vouched that `build` can open the
  // data of this newer one, and of all before it.
  std::optional<Build> goes_back_from;
  REHOME_FIELDS(build, promoted_at, goes_back_from)
};

// Which rule chose a build, from the highest priority to the lowest. `arrival` is the first start after a
// move.
enum class ChoiceReason { arrival, pin, request, manual, channel };

struct Choice {
  Build build;
  ChoiceReason reason;
};

// Returns the build that may run. `installed` is the installer's last choice. Returns nothing if the choice
// depends on the channel, and either `channel` is not given, or it has no build and the instance has never
// run. A channel never takes an instance back to a build older than the one that it last ran, unless the
// operator vouched for that.
std::optional<Choice> choose(const BuildState& state, const std::optional<Channel>& channel,
                             const std::optional<Build>& installed);

bool is_pending(const std::optional<UpdateRequest>& request);
// Copies the installer's result for an update request into the state, if that request is still pending: the
// build that it resolved to, or its failure. Only `after_exec` marks a request as done.
BuildState with_request_outcome(BuildState state, const std::optional<UpdateRequest>& outcome);
// Returns the state after `build` has been started. A pending request is done if it asked for that build, and
// fails if it asked for an older one.
BuildState after_exec(BuildState state, const Build& build);
// Returns `stored`, which an operator has changed, with a start that only the holder's `local` state knows
// of. A new pin or request does not go back behind that start, since the operator could not vouch for it.
BuildState with_unstored_start(BuildState stored, const BuildState& local);
// Compares two states of one instance by generation, and then by counter.
bool is_newer(const BuildState& one, const BuildState& other);

}  // namespace rehome::builds
