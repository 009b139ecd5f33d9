// The installer's work for one instance: it decides, stages, points the live link and writes the decision
// file.
#pragma once

#include "plugins/features/builds/build_cache.h"

namespace rehome::builds {

// What an operator has set, as far as it bears on a decision.
struct Policy {
  std::string channel;
  std::optional<Build> pin;
  bool manual = false;
  REHOME_FIELDS(channel, pin, manual)
  bool operator==(const Policy&) const = default;
};

struct Decision {
  static constexpr int64_t format = 1;
  std::string account;
  AppName app;
  Incarnation incarnation;
  Policy settings;
  std::optional<Channel> channel;  // As it was read, if it had to be.
  std::optional<Build> wanted;
  std::optional<Build> build;  // What may run: the wanted one, or else the one last executed.
  std::string failure;         // Why a build that was wanted is not the one.
  std::optional<UpdateRequest> request;
  REHOME_FIELDS(account, app, incarnation, settings, channel, wanted, build, failure, request)
};

// Another account's, app's or incarnation's counts as none. An unreadable one is an error, and is left.
Result<std::optional<Decision>> read_decision(const BoxInfo& box, const Record& record);
// What the live link spells, without following it.
Result<std::optional<Path>> read_live_link(const BoxInfo& box, const HostName& host);

class Installer {
 public:
  using ReadChannel = std::function<Result<Channel>()>;

  Installer(Call& call, const Key& key, BuildCache& cache, const PlacedInstance& placed);

  // It asks `read_channel` only if the choice is up to the channel. `reported` is a decision whose failure
  // stands, so that the build is not fetched again.
  Result<Decision> decide(BuildState state, const std::optional<Build>& installed,
                          const ReadChannel& read_channel,
                          const std::optional<Decision>& reported = std::nullopt) const;
  Result<Channel> read_channel() const;

  // It needs the host's build lock. With no `channel`, the decision file's view of it and its failure
  // stand if it is for these settings, so that this makes no request.
  Result<Decision> install(const BuildState& state, const ReadChannel& channel = {}) const;

 private:
  Policy policy_of(const BuildState& state) const;
  Status stage(const Build& build, const std::optional<Decision>& reported) const;
  Status point_link(const Build& build) const;

  Call& call_;
  const Key& key_;
  BuildCache& cache_;
  const Record& record_;
  const App& app_;
};

}  // namespace rehome::builds
