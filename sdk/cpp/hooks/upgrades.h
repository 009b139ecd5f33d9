// The hook behind `rehome upgrade`, which changes an instance's published build and can take the change back.
// The agent calls it for a Record::restart that names a build. docs/builds.md describes the behaviour.
#pragma once

#include "sdk/cpp/hooks/observers.h"

namespace rehome {

// As a Restart::version: the build of the channel that the holder's config names. No version is spelt so.
constexpr std::string_view channels_build = "@channel";

// The id of every Restart begins with this. An upgrade holds the instance's row under that id.
constexpr std::string_view restart_prefix = "rs_";

// Describes a restart for the route hooks: as a move with the restart's id, from the holder to itself.
inline MoveMoment moment_of_restart(const Record& record, const Instance& instance) {
  return {
      .host = record.host,
      .app = record.app,
      .move =
          MoveId::parse("mv_" + record.restart.value().id.substr(restart_prefix.size())).value_or(MoveId()),
      .mode = Mode::live,
      .box = record.holder,
      .source = record.holder,
      .target = record.holder,
      .dir = instance.dir,
      .port = instance.port,
      .generation = record.generation};
}

struct UpgradeRequest {
  // Has the pending restart. It is unset if the call is only to settle an upgrade that still holds the row.
  std::optional<Record> record;
  Instance instance;
  REHOME_FIELDS(record, instance)
};

struct UpgradeResult {
  Restart restart;  // With its outcome, and the version that was meant.
  // The upgrade has failed, and the instance stays on the new build, because clients may have reached that.
  bool needs_person = false;
  // The app may be down, and its requests held. The caller starts it, and then resumes its route.
  bool is_stopped = false;
  REHOME_FIELDS(restart, needs_person, is_stopped)
};

namespace hooks {

// The caller holds the host's lock, and has a box that serves the instance. After an error or a crash it
// calls again, which needs no store. A call for an upgrade that has ended returns the same result.
inline constexpr Hook<UpgradeRequest, UpgradeResult> builds_upgrade{
    "builds.upgrade", trait::safety | trait::effect | trait::bulk,
    "Stops the app, copies its data, and tries a new build. If that fails before any client has reached it, "
    "the old build and the old data are put back. On ok, the row is not held."};

}  // namespace hooks
}  // namespace rehome
