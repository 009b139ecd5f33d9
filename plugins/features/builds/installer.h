// Installs the right build for one instance: chooses it, stages it, points the instance's live link at it and
// writes the decision file. The installer's periodic pass and each start both do this.
#pragma once

#include "plugins/features/builds/build_cache.h"

namespace rehome::builds {

// The operator's settings that a decision depends on.
struct Policy {
  std::string channel;
  std::optional<Build> pin;
  bool manual = false;
  REHOME_FIELDS(channel, pin, manual)
  bool operator==(const Policy&) const = default;
};

// The content of the decision file, which is beside the live link.
struct Decision {
  static constexpr int64_t format = 1;
  std::string account;
  AppName app;
  Incarnation incarnation;
  Policy settings;
  // The channel as it was read, if the choice depended on it.
  std::optional<Channel> channel;
  std::optional<Build> wanted;  // The build that the rules chose.
  // The build that may run: `wanted`, or the one last executed if that could not be staged.
  std::optional<Build> build;
  std::string failure;  // Why `wanted` is missing or could not be staged.
  std::optional<UpdateRequest> request;
  // For an app with `sleep`: the record's revision when the build state was last read from the store. Each
  // command that changes that state raises the revision afterwards.
  int64_t revision = 0;
  REHOME_FIELDS(account, app, incarnation, settings, channel, wanted, build, failure, request, revision)
};

// Reads the decision file. Returns nothing if it is absent, or belongs to another account, app or
// incarnation. Fails with Code::corrupt if it is unreadable, and leaves it in place.
Result<std::optional<Decision>> read_decision(const BoxInfo& box, const Record& record);
// Returns the target of the live link without following it, or nothing if there is no link. If something
// other than a symlink is there, it returns that path itself.
Result<std::optional<Path>> read_live_link(const BoxInfo& box, const HostName& host);

// Lives for one hook call, and borrows its arguments.
class Installer {
 public:
  using ReadChannel = std::function<Result<Channel>()>;

  Installer(Call& call, const Key& key, BuildCache& cache, const PlacedInstance& placed);

  // Chooses a build and stages it, but touches neither the link nor the decision file. A build that fails
  // verification is reported in `Decision::failure`, not as an error. It calls `read_channel` only if the
  // choice depends on the channel. `reported` is an earlier decision whose failure still applies, so that the
  // same build is not downloaded again.
  Result<Decision> decide(BuildState state, const std::optional<Build>& installed,
                          const ReadChannel& read_channel,
                          const std::optional<Decision>& reported = std::nullopt) const;
  // Reads the app's channel from the store.
  Result<Channel> read_channel() const;

  // Decides, and then durably updates the live link and the decision file. Requires the host's build lock. If
  // `channel` is not given and the settings have not changed, it reuses the channel and the failure in the
  // decision file, so that a usual start makes no request to the store. `is_current` says that
  // `state` was read from the store after the record was.
  Result<Decision> install(const BuildState& state, const ReadChannel& channel = {},
                           bool is_current = false) const;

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
