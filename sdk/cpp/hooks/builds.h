// Builds: which published program an instance may run, so that an old one never opens newer data. These hooks
// are called only for apps with `builds`.
#pragma once

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/builds.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

struct PlacedInstance {
  Record record;
  Instance instance;
  REHOME_FIELDS(record, instance)
};

struct Program {
  std::string build;
  Path path;
  REHOME_FIELDS(build, path)
};

struct CarriedBuild {
  std::optional<BuildState> state;
  std::optional<Build> build;  // That would run next; in a return, that ran last.
  REHOME_FIELDS(state, build)
};

struct ArrivalRequest {
  Record record;
  Instance instance;
  CarriedBuild carried;
  REHOME_FIELDS(record, instance, carried)
};

struct Expectation {
  std::optional<Build> build;
  Path path;
  std::optional<Path> link;  // What a live link from an earlier stay spells.
  REHOME_FIELDS(build, path, link)
};

struct InstallRequest {
  std::vector<PlacedInstance> instances;
  bool full = false;  // These are all that this box holds, so it may also prune.
  REHOME_FIELDS(instances, full)
};

struct PublishRequest {
  AppName app;
  VersionName version;
  Path file;
  Path signing_key;
  REHOME_FIELDS(app, version, file, signing_key)
};

struct PromoteRequest {
  AppName app;
  VersionName version;
  ChannelName channel;
  bool allow_older = false;
  REHOME_FIELDS(app, version, channel, allow_older)
};

REHOME_ENUM(BuildWish, pin, unpin, hold, unhold, update)

struct WishRequest {
  Record record;
  BuildWish wish = BuildWish::hold;
  std::optional<VersionName> version;
  bool allow_older = false;
  REHOME_FIELDS(record, wish, version, allow_older)
};

struct PublishedBuild {
  AppName app;
  VersionName version;
  Time published_at;
  int64_t bytes = 0;
  Digest sha256;
  std::string public_key;  // The signer's.
  std::vector<ChannelName> channels;
  REHOME_FIELDS(app, version, published_at, bytes, sha256, public_key, channels)
};

struct InstanceBuild {
  HostName host;
  AppName app;
  BoxName box;
  std::optional<VersionName> executed;
  std::optional<VersionName> pin;
  bool manual = false;
  std::optional<UpdateRequest> request;
  REHOME_FIELDS(host, app, box, executed, pin, manual, request)
};

struct BuildsRequest {
  std::optional<AppName> app;  // Nothing: all.
  std::vector<Record> records;
  REHOME_FIELDS(app, records)
};

struct BuildList {
  std::vector<PublishedBuild> builds;
  std::vector<InstanceBuild> instances;
  std::vector<std::string> problems;
  REHOME_FIELDS(builds, instances, problems)
};

namespace hooks {

constexpr unsigned guarding_builds = trait::safety | trait::bulk;

inline constexpr Hook<PlacedInstance, Program> builds_before_exec{
    "builds.before_exec", guarding_builds | trait::effect,
    "Decides what may run, and writes that to the build state; the caller has the lease, and starts it "
    "next."};
inline constexpr Hook<Instance, Program> builds_last_ran{
    "builds.last_ran", trait::safety,
    "Gives the verified build that the instance last ran here, with no store."};
inline constexpr Hook<PlacedInstance, CarriedBuild> builds_carry{
    "builds.carry", guarding_builds | trait::effect,
    "Merges what the installer made of a request into the build state of a held row, and gives that state."};
inline constexpr Hook<ArrivalRequest, Expectation> builds_expect{
    "builds.expect", guarding_builds,
    "Stages the build that would run here under a carried state, and reads the live link; it changes "
    "neither."};
inline constexpr Hook<ArrivalRequest> builds_adopt{
    "builds.adopt", trait::safety | trait::effect,
    "Makes a carried state apply here unless this box's is newer, with the build that the first start runs."};
inline constexpr Hook<Record> builds_refresh{
    "builds.refresh", trait::safety, "Reads the build state into the registry's copy, or marks that unread."};
inline constexpr Hook<InstallRequest> builds_install{
    "builds.install", trait::bulk,
    "Refreshes build states, stages builds, points live links and writes decision files; and prunes."};
inline constexpr Hook<PublishRequest, PublishedBuild> builds_publish{
    "builds.publish", trait::effect | trait::bulk, "Signs a program and stores it under a version, once."};
inline constexpr Hook<PromoteRequest> builds_promote{"builds.promote", trait::effect,
                                                     "Points a channel at a published build."};
inline constexpr Hook<WishRequest, InstanceBuild> builds_wish{
    "builds.wish", trait::effect,
    "Pins or holds an instance, or asks for an update, in its holder's build state."};
inline constexpr Hook<BuildsRequest, BuildList> builds_list{
    "builds.list", trait::bulk, "Gives the published builds, and what the given instances have run."};

}  // namespace hooks
}  // namespace rehome
