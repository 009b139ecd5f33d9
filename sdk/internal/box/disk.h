// The layout of a box's data_dir, and the small documents there that the core and the roles share.
// docs/formats-state.md describes each path.
#pragma once

#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/store/document.h"

namespace rehome {

// Computes paths under one data_dir. It holds only that path, so it is cheap to copy and thread-safe.
class Disk {
 public:
  explicit Disk(Path data_dir) : root_(std::move(data_dir)) {}

  const Path& root() const { return root_; }
  // Holds the DiskIdentity.
  Path identity_file() const { return root_ / "disk.json"; }
  // Holds the StoreRedirect.
  Path store_redirect() const { return root_ / "store.json"; }
  Path agent_lock() const { return root_ / "agent.lock"; }
  Path agent_socket() const { return root_ / "agent.sock"; }
  // Has a folder for each plugin whose processes outlive the agent, under the plugin's name in the config.
  // The agent removes the folder of a plugin that it no longer runs, and those processes must then end.
  Path daemons() const { return root_ / "daemons"; }
  Path notice_outbox() const { return root_ / "outbox" / "notices"; }
  Path event_outbox() const { return root_ / "outbox" / "events"; }
  Path page_outbox() const { return root_ / "outbox" / "pages"; }
  Path journals() const { return root_ / "journals"; }
  // The file in which a role records what it has done for an operation, so that it can carry on after a
  // crash.
  Path journal(const HostName& host, std::string_view operation, std::string_view role) const {
    return journals() / host.str() / text("{}.{}.json", operation, role);
  }
  // Returns the operations for which the role has a journal.
  Result<std::vector<std::string>> operations_of(const HostName& host, std::string_view role) const;
  // Records the wirings that the host's last move on this box ran under.
  Path last_wirings(const HostName& host) const { return root_ / "wirings" / text("{}.json", host); }
  // Holds the app's verified builds.
  Path builds_of(const AppName& app) const { return root_ / "builds" / "apps" / app.str(); }
  // The symlink to the build that the instance would run next. The installer's decision file is beside it,
  // and both remain after the instance has left the box.
  Path live_link(const HostName& host) const { return root_ / "builds" / "hosts" / host.str() / "current"; }
  // The directory in which a lane's sender remembers its rounds.
  Path lane_state(const LaneId& lane) const { return root_ / "lanes" / lane.str(); }

  // Take the lock that anything must hold to start, stop, create or move the instance on this box. The first
  // blocks until it is free. The second waits with Code::conflict if it is taken.
  Result<FileLock> lock_host(const HostName& host) const;
  Result<FileLock> try_lock_host(const HostName& host) const;

  // Returns the directory that an instance has if its app sets no `dir`. An app that sets one never runs
  // here, so a source box looks here when that `dir` belongs to another instance or service.
  Path usual_dir(const HostName& host) const { return locate(host, {}).dir; }
  // Returns the instance's paths, with the directory that the app's config gives it, and with port 0.
  Instance locate(const HostName& host, const App& app) const;

  // Returns the folder for staged and parked copies of `path`. A rename must be able to reach `path` from
  // there, so it is data_dir if `path` is inside that and on the same mount. Otherwise it is `.rehome` beside
  // `path` or, if `path` is a directory that cannot be renamed, inside it.
  Path work_dir_for(const Path& path) const;

 private:
  Result<Path> lock_file(const HostName& host) const;

  Path root_;
};

// Creates the parent folders of the instance's directory and files, such that the app's user can pass through
// them.
Status make_room_for(const Instance& instance);
// Returns false if `path` is absent, or is a directory with no entries but rehome's own.
Result<bool> holds_anything(const Path& path);

// Returns whether `path` is `directory` or lies below it. It only compares components, and resolves no
// symlink.
bool is_within(const Path& path, const Path& directory);
// Like is_within(), after resolving the symlinks in both. Nothing leads into an empty path.
bool leads_into(const Path& path, const Path& directory);
// Returns why this process could not rename `dir`, or rename another directory to it, as a clause for a
// message. Returns an empty string if it could.
std::string why_not_renamable(const Path& dir);
// Returns `path` if it exists, and otherwise its nearest ancestor that does.
Path nearest_present(Path path);
// Follows `path` for as long as its last component is a symlink, even a dangling one.
Path resolve_last_symlink(Path path);

// Binds a data_dir to one box name.
struct DiskIdentity {
  static constexpr int64_t format = 1;
  DiskId id;
  BoxName box;
  // The stores that this box has used. It never creates one of these again, so an outage cannot be mistaken
  // for a new, empty store.
  std::vector<std::string> stores;
  REHOME_FIELDS(id, box, stores)
};

// Left by `rehome store move`: while the config names the store `from`, the box uses `to`.
struct StoreRedirect {
  static constexpr int64_t format = 1;
  std::string from;
  std::string to;
  REHOME_FIELDS(from, to)
};

// A file beside an instance's data that says which incarnation and generation the data belongs to. The app
// starts only if these match the record; see start_check.h.
struct Marker {
  static constexpr int64_t format = 1;
  Incarnation incarnation;
  int64_t generation = 0;
  // The id of the boot in which the start check last passed, for as long as the app is meant to run. It lets
  // the app restart during a store outage.
  std::string checked_in_boot;
  // The directory has had a work directory (`.rehome`) inside it, as a mount point does. If that is now
  // missing, the volume is not mounted.
  bool had_workshop = false;
  // After an offline move, until the app has been healthy here: the databases that it used on the source.
  std::vector<UsedDatabase> awaited_databases;
  // Whether any box has ever made a standby copy of the instance. Unset if that has not been looked up yet.
  std::optional<bool> had_standby;
  // Set while the directory may be gone, because the data is in this copy. `generation` is then 0, so that an
  // older rehome refuses the marker too.
  std::optional<Eviction> eviction;
  REHOME_FIELDS(incarnation, generation, checked_in_boot, had_workshop, awaited_databases, had_standby,
                eviction)
};

}  // namespace rehome
