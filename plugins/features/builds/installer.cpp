#include "plugins/features/builds/installer.h"

#include <unistd.h>

#include "sdk/internal/box/disk.h"

namespace rehome::builds {
namespace {

Path decision_file(const BoxInfo& box, const HostName& host) {
  return Disk(box.data_dir).live_link(host).replace_filename("decision.json");
}

}  // namespace

Result<std::optional<Decision>> read_decision(const BoxInfo& box, const Record& record) {
  Result<std::optional<Decision>> read = load_document<Decision>(decision_file(box, record.host));
  if (failed_with(read, Code::corrupt)) {
    return failure(Code::corrupt, "the decision file {}; remove it, and the installer decides anew",
                   read.error().reason);
  }
  const std::optional<Decision> found = TRY(std::move(read));
  const bool is_own = found && found->account == record.account && found->app == record.app &&
                      found->incarnation == record.incarnation;
  return is_own ? found : std::nullopt;
}

Result<std::optional<Path>> read_live_link(const BoxInfo& box, const HostName& host) {
  const Path link = Disk(box.data_dir).live_link(host);
  if (!TRY(is_present(link))) return std::nullopt;
  std::error_code not_a_link;
  const Path spelled = std::filesystem::read_symlink(link, not_a_link);
  return not_a_link ? link : spelled;
}

Installer::Installer(Call& call, const Key& key, BuildCache& cache, const PlacedInstance& placed)
    : call_(call), key_(key), cache_(cache), record_(placed.record), app_(placed.instance.app) {}

Policy Installer::policy_of(const BuildState& state) const {
  return {app_.builds.value_or(BuildSource()).channel, state.pin, state.manual};
}

Result<Channel> Installer::read_channel() const {
  return Catalogue(call_, key_).channel(record_.app, policy_of({}).channel);
}

Status Installer::stage(const Build& build, const std::optional<Decision>& reported) const {
  const bool has_failed = reported && reported->wanted == build && reported->build != build;
  if (has_failed && !cache_.has(call_.box(), app_, build))
    return failure(Code::other, "{}", reported->failure);
  return cache_.stage(call_, key_, app_, build);
}

Result<Decision> Installer::decide(BuildState state, const std::optional<Build>& installed,
                                   const ReadChannel& read_channel,
                                   const std::optional<Decision>& reported) const {
  Decision decision{record_.account, record_.app, record_.incarnation, policy_of(state)};
  // The loop repeats only after an update request has failed, to choose again without it.
  while (true) {
    decision.request = state.request;
    if (!choose(state, decision.channel, installed) && !decision.channel)
      decision.channel = TRY(read_channel());
    const std::optional<Choice> choice = choose(state, decision.channel, installed);
    if (!choice) {
      decision.wanted.reset();
      decision.failure = text("no build of app {0} is promoted to channel {1}; see `rehome build promote`",
                              record_.app, decision.settings.channel);
      return decision;
    }
    decision.wanted = choice->build;
    if (choice->reason == ChoiceReason::request) decision.request.value().build = choice->build;
    const Status staged = stage(choice->build, reported);
    if (staged) {
      decision.build = choice->build;
      return decision;
    }
    if (staged.error().outcome != Outcome::fail) return Failure(staged.error());
    decision.failure = staged.error().reason;
    if (choice->reason == ChoiceReason::request) {
      state.request = {decision.request.value().id, choice->build, RequestStatus::failed, decision.failure};
      continue;
    }
    // Fall back to the build that last opened the data. There is no fallback for a pin, or for the build that
    // a move arrived with.
    if (choice->reason == ChoiceReason::channel && state.executed && stage(*state.executed, std::nullopt))
      decision.build = state.executed;
    return decision;
  }
}

Result<Decision> Installer::install(const BuildState& state, const ReadChannel& channel,
                                    bool is_current) const {
  const std::optional<Decision> last = TRY(read_decision(call_.box(), record_));
  const BuildState known = last ? with_request_outcome(state, last->request) : state;
  const bool asks_for_channel = is_pending(known.request) && !known.request->build;
  const bool stands = !channel && last && last->settings == policy_of(state) && !asks_for_channel;
  const auto as_last_read = [&]() -> Result<Channel> {
    return stands && last->channel && last->channel->build ? *last->channel : read_channel();
  };
  Decision decision = TRY(decide(known, last ? last->build : std::nullopt, channel ? channel : as_last_read,
                                 stands ? last : std::nullopt));
  if (last) decision.revision = last->revision;
  if (is_current && app_.sleep) decision.revision = record_.revision;
  if (decision.build) TRY(point_link(*decision.build));
  if (last && encode(*last) == encode(decision)) return decision;
  if (!decision.failure.empty()) call_.log(Level::warning, text("{}: {}", record_.host, decision.failure));
  TRY(save_document(decision_file(call_.box(), record_.host), decision));
  TRY(call_.fault_point("builds.decision"));
  return decision;
}

Status Installer::point_link(const Build& build) const {
  const Path program = BuildCache::path_of(call_.box(), record_.app, build);
  if (TRY(read_live_link(call_.box(), record_.host)) == program) return {};
  const Path link = Disk(call_.box().data_dir).live_link(record_.host);
  const Path draft = temporary_of(link);
  ::unlink(draft.c_str());
  if (::symlink(program.c_str(), draft.c_str()) != 0 || ::rename(draft.c_str(), link.c_str()) != 0)
    return os_error(errno, "cannot replace", link.native());
  TRY(sync_directory(link.parent_path()));
  return call_.fault_point("builds.link");
}

}  // namespace rehome::builds
