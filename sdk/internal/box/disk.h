// Where everything is under a box's data_dir, and the small documents that core and roles share there.
#pragma once

#include "sdk/cpp/types/app.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/store/document.h"

namespace rehome {

class Disk {
 public:
  explicit Disk(Path data_dir) : root_(std::move(data_dir)) {}

  const Path& root() const { return root_; }
  Path identity_file() const { return root_ / "disk.json"; }
  Path agent_lock() const { return root_ / "agent.lock"; }
  Path event_outbox() const { return root_ / "outbox" / "events"; }
  Path page_outbox() const { return root_ / "outbox" / "pages"; }
  Path journals() const { return root_ / "journals"; }
  Path journal(const HostName& host, std::string_view operation, std::string_view role) const {
    return journals() / host.str() / text("{}.{}.json", operation, role);
  }
  // Those of which the role has a journal.
  Result<std::vector<std::string>> operations_of(const HostName& host, std::string_view role) const;
  // The wirings that the host's last move on this box ran under.
  Path last_wirings(const HostName& host) const { return root_ / "wirings" / text("{}.json", host); }
  // Verified builds. Beside an instance's live link is its decision file, and both outlast its stay.
  Path builds_of(const AppName& app) const { return root_ / "builds" / "apps" / app.str(); }
  Path live_link(const HostName& host) const { return root_ / "builds" / "hosts" / host.str() / "current"; }
  // What the sender of a lane remembers of its rounds.
  Path lane_state(const LaneId& lane) const { return root_ / "lanes" / lane.str(); }

  // Whoever starts, stops, creates or moves an instance on this box holds its lock.
  Result<FileLock> lock_host(const HostName& host) const;
  Result<FileLock> try_lock_host(const HostName& host) const;

  // Where an instance is unless its app has a `dir`. An app that has one never runs here, so a source box
  // looks here when that `dir` is another instance's or service's.
  Path usual_dir(const HostName& host) const { return locate(host, {}).dir; }
  // With port 0, and the directory that the app's config gives it.
  Instance locate(const HostName& host, const App& app) const;

  // A folder from which a rename reaches `path`: data_dir for what is inside it and on its mount, and
  // otherwise a hidden folder beside `path`, or inside a fixed directory.
  Path work_dir_for(const Path& path) const;

 private:
  Result<Path> lock_file(const HostName& host) const;

  Path root_;
};

// Makes the folders that the instance's directory and files go into, so that its user can pass through.
Status make_room_for(const Instance& instance);
// Whether there is a directory with something in it, or anything else, at `path`.
Result<bool> holds_anything(const Path& path);

bool is_within(const Path& path, const Path& directory);
// Why this process could not rename `dir`, or another to it, as a clause; or empty.
std::string why_not_renamable(const Path& dir);
// Itself, or else the nearest folder above it that is there.
Path nearest_present(Path path);
// Where the last component leads, if it is a symlink, even to nothing.
Path resolve_last_symlink(Path path);

struct DiskIdentity {
  static constexpr int64_t format = 1;
  DiskId id;
  BoxName box;
  // Stores that this box has used. It never creates one of these anew, so an outage cannot pass for an
  // empty store.
  std::vector<std::string> stores;
  REHOME_FIELDS(id, box, stores)
};

// Says which placement of an instance the data beside it belongs to.
struct Marker {
  static constexpr int64_t format = 1;
  Incarnation incarnation;
  int64_t generation = 0;
  // The boot in which the start check last passed, while the app is meant to run.
  std::string checked_in_boot;
  // The directory has had a workshop inside it, as a mount point does. Without that, its volume is not there.
  bool had_workshop = false;
  // After an offline move, until the app has been healthy here: what it used on the source.
  std::vector<UsedDatabase> awaited_databases;
  // Whether any box has ever made a standby copy of the instance. Nothing: not yet looked up.
  std::optional<bool> had_standby;
  REHOME_FIELDS(incarnation, generation, checked_in_boot, had_workshop, awaited_databases, had_standby)
};

}  // namespace rehome
