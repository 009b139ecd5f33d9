#include "plugins/features/builds/choice.h"

namespace rehome::builds {
namespace {

std::optional<Build> offer_of(const Channel& channel, const std::optional<Build>& executed) {
  if (!channel.build || !executed) return channel.build ? channel.build : executed;
  const bool is_vouched_for = channel.goes_back_from && !channel.goes_back_from->is_older_than(*executed);
  return channel.build->is_older_than(*executed) && !is_vouched_for ? executed : channel.build;
}

}  // namespace

bool is_pending(const std::optional<UpdateRequest>& request) {
  return request && request->status == RequestStatus::pending;
}

std::optional<Choice> choose(const BuildState& state, const std::optional<Channel>& channel,
                             const std::optional<Build>& installed) {
  if (state.arrived_with) return Choice{*state.arrived_with, ChoiceReason::arrival};
  if (state.pin) return Choice{*state.pin, ChoiceReason::pin};
  const bool is_requested = is_pending(state.request);
  if (is_requested && state.request->build) return Choice{*state.request->build, ChoiceReason::request};
  if (const std::optional<Build>& held = state.executed ? state.executed : installed;
      state.manual && held && !is_requested) {
    return Choice{*held, ChoiceReason::manual};
  }
  const std::optional<Build> offer = channel ? offer_of(*channel, state.executed) : std::nullopt;
  if (!offer) return std::nullopt;
  return Choice{*offer, is_requested ? ChoiceReason::request : ChoiceReason::channel};
}

BuildState with_request_outcome(BuildState state, const std::optional<UpdateRequest>& outcome) {
  if (is_pending(state.request) && outcome && outcome->id == state.request->id && outcome->build &&
      outcome->status != RequestStatus::done) {
    state.request = outcome;
  }
  return state;
}

BuildState after_exec(BuildState state, const Build& build) {
  state.executed = build;
  state.arrived_with.reset();
  if (!is_pending(state.request) || !state.request->build) return state;
  UpdateRequest& request = *state.request;
  if (request.build == build) request.status = RequestStatus::done;
  if (request.build->is_older_than(build)) {
    request.status = RequestStatus::failed;
    request.reason = text("the newer build {} has run since", build.version);
  }
  return state;
}

BuildState with_unstored_start(BuildState stored, const BuildState& local) {
  if (stored.generation != local.generation || local.arrived_with || !local.executed || !stored.executed ||
      stored.executed == local.executed)
    return stored;
  if (stored.pin && stored.pin != local.pin && stored.pin->is_older_than(*local.executed))
    stored.pin = local.executed;
  return after_exec(std::move(stored), *local.executed);
}

bool is_newer(const BuildState& one, const BuildState& other) {
  return std::pair(one.generation, one.counter) > std::pair(other.generation, other.counter);
}

}  // namespace rehome::builds
