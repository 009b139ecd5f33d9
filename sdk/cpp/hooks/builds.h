// The build hooks. They decide which published program an instance may run, so that an older build never
// opens data that a newer one has migrated. The agent and the roles call them only for apps with `builds`;
// the last four serve `rehome build`. docs/builds.md has the rules, and types/builds.h the build state.
//
// To "stage" a build is to download it to this box and verify its signature. The "live link" is a symlink to
// the build that an instance would run next. The "installer" is builds.install, which records each choice in
// a "decision file" beside that link.
//
// Calls may overlap, also for one instance, so the provider serialises changes to a build state. A hook that
// needs the store waits while that cannot be reached.
#pragma once

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/builds.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// An instance's record, together with its paths on this box.
struct PlacedInstance {
  Record record;
  Instance instance;
  REHOME_FIELDS(record, instance)
};

// A verified build on this box.
struct Program {
  std::string build;  // Its version.
  Path path;          // Its file.
  REHOME_FIELDS(build, path)
};

// What a seal carries about builds.
struct CarriedBuild {
  std::optional<BuildState> state;
  std::optional<Build> build;  // The build that would run next. In a rollback, the one that ran last.
  REHOME_FIELDS(state, build)
};

struct ArrivalRequest {
  Record record;
  Instance instance;
  CarriedBuild carried;
  REHOME_FIELDS(record, instance, carried)
};

// What would run on this box if the carried state applied.
struct Expectation {
  std::optional<Build> build;
  Path path;  // The file of `build`.
  // The target of the live link, if an earlier stay of the instance on this box left one.
  std::optional<Path> link;
  REHOME_FIELDS(build, path, link)
};

struct InstallRequest {
  std::vector<PlacedInstance> instances;
  // `instances` are all that this box holds, so builds that none of them needs may be deleted.
  bool full = false;
  // The apps that have sleeping instances here. A full request leaves those instances out, so that they cost
  // nothing. One is named only when its record changes, or while it is awake.
  std::vector<App> sleeping_apps;
  REHOME_FIELDS(instances, full, sleeping_apps)
};

struct PublishRequest {
  AppName app;
  VersionName version;
  Path file;         // The program.
  Path signing_key;  // An Ed25519 private key in PEM.
  REHOME_FIELDS(app, version, file, signing_key)
};

struct PromoteRequest {
  AppName app;
  VersionName version;
  ChannelName channel;
  bool allow_older = false;  // Allow a build that is older than the channel's current one.
  REHOME_FIELDS(app, version, channel, allow_older)
};

// The `rehome build` commands that change an instance's build state.
REHOME_ENUM(BuildWish, pin, unpin, hold, unhold, update)

struct WishRequest {
  Record record;
  BuildWish wish = BuildWish::hold;
  // For `pin` and `update`. If unset, `pin` takes the build that last ran, and `update` the channel's.
  std::optional<VersionName> version;
  bool allow_older = false;  // Allow a build that is older than the one that last ran.
  REHOME_FIELDS(record, wish, version, allow_older)
};

struct PublishedBuild {
  AppName app;
  VersionName version;
  Time published_at;
  int64_t bytes = 0;
  Digest sha256;
  std::string public_key;             // The signer's.
  std::vector<ChannelName> channels;  // The channels that point at this build.
  REHOME_FIELDS(app, version, published_at, bytes, sha256, public_key, channels)
};

// An instance's build state, for display. BuildState describes the fields.
struct InstanceBuild {
  HostName host;
  AppName app;
  BoxName box;  // The holder.
  std::optional<VersionName> executed;
  std::optional<VersionName> pin;
  bool manual = false;
  std::optional<UpdateRequest> request;
  REHOME_FIELDS(host, app, box, executed, pin, manual, request)
};

struct BuildsRequest {
  std::optional<AppName> app;   // Unset means all apps.
  std::vector<Record> records;  // The instances whose build states are wanted.
  REHOME_FIELDS(app, records)
};

struct BuildList {
  std::vector<PublishedBuild> builds;
  std::vector<InstanceBuild> instances;
  std::vector<std::string> problems;  // A sentence for each object that could not be read.
  REHOME_FIELDS(builds, instances, problems)
};

namespace hooks {

constexpr unsigned guarding_builds = trait::safety | trait::bulk;

// On ok the choice is durable, in the store and in the registry. It is written before the start so that no
// build can touch the data unrecorded.
inline constexpr Hook<PlacedInstance, Program> builds_before_exec{
    "builds.before_exec", guarding_builds | trait::effect,
    "Chooses the build that may run, and records it in the build state. The caller has the lease, and starts "
    "that build next. Fails with forbidden if no build may run."};

inline constexpr Hook<PlacedInstance, Program> builds_before_wake{
    "builds.before_wake", guarding_builds | trait::effect | trait::by_name,
    "Does the same for a wake, from what the installer last read, and without a request to the store. Waits "
    "if that is not enough to choose."};

inline constexpr Hook<Instance, Program> builds_last_ran{
    "builds.last_ran", trait::safety,
    "Returns the verified build that the instance last ran on this box, without using the store. Waits if "
    "there is none."};

inline constexpr Hook<PlacedInstance, CarriedBuild> builds_carry{
    "builds.carry", guarding_builds | trait::effect,
    "Returns the build state and the build for a seal, after merging in the installer's result for any "
    "update request. Except while the move prepares, it waits unless the row is held."};

inline constexpr Hook<ArrivalRequest, Expectation> builds_expect{
    "builds.expect", guarding_builds,
    "Stages the build that would run here under a carried state, and reads the live link. It changes neither "
    "the build state nor the link. Fails with forbidden if no build could run."};

// On ok the state is durable in the registry. It is in the store too, unless a live move's start follows at
// once and will write it.
inline constexpr Hook<ArrivalRequest> builds_adopt{
    "builds.adopt", trait::safety | trait::effect,
    "Makes a carried state this box's own, unless the box has a newer one, and sets the build that the first "
    "start must run."};

inline constexpr Hook<Record> builds_refresh{
    "builds.refresh", trait::safety,
    "Reads the build state from the store into the registry's copy. If it cannot, it marks the copy as "
    "unread and returns the error."};

// The agent calls it at each heartbeat, and when a record changes. It never restarts an app. A problem with
// one instance is logged, and does not fail the call.
inline constexpr Hook<InstallRequest> builds_install{
    "builds.install", trait::bulk,
    "Refreshes the instances' build states, stages their builds, points their live links and writes their "
    "decision files. With `full`, it also deletes builds that are no longer needed."};

// Publishing the same bytes again succeeds, and signs them with the given key.
inline constexpr Hook<PublishRequest, PublishedBuild> builds_publish{
    "builds.publish", trait::effect | trait::bulk,
    "Signs a program and stores it under a version. Fails with conflict if that version is already published "
    "with other bytes."};

inline constexpr Hook<PromoteRequest> builds_promote{
    "builds.promote", trait::effect,
    "Points a channel at a published build. Fails with not_found if there is no such build, and with "
    "forbidden if it is older than the channel's and `allow_older` is not set."};

// Any box may call it. The change is durable on ok, and applies from the instance's next start. A build that
// is older than the one that last ran fails with Code::forbidden, unless `allow_older` is set.
inline constexpr Hook<WishRequest, InstanceBuild> builds_wish{
    "builds.wish", trait::effect,
    "Pins, unpins, holds or unholds an instance, or requests an update, by changing its holder's build "
    "state. Waits with conflict until the holder has taken that state over."};

inline constexpr Hook<BuildsRequest, BuildList> builds_list{
    "builds.list", trait::bulk, "Returns the published builds, and the build states of the given instances."};

}  // namespace hooks
}  // namespace rehome
