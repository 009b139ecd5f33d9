// The fleet entry: what each box publishes about itself in the control store, at every heartbeat. The gates,
// the status view and the watch role read these entries to learn which boxes are alive and what each can run.
#pragma once

#include <algorithm>

#include "sdk/cpp/types/record.h"

namespace rehome {

// The version of a move's protocol and formats. Two boxes can take part in one move if their `protocols`
// share a number.
constexpr int64_t move_protocol = 1;

// A service that its manager, such as systemd, could start on this box without asking rehome.
struct UnguardedService {
  HostName host;
  std::string advice;  // Why it is unguarded, and the lines that would fix that.
  REHOME_FIELDS(host, advice)
};

// An app that the box declares. The fields without a comment are copied from App.
struct FleetApp {
  AppName name;
  bool movable = true;
  std::vector<Region> regions;
  std::string problem;  // Why the box cannot run the app, or empty.
  // The instances that have taken all of the app's ports, or its one directory. Empty while there is room for
  // another.
  std::vector<HostName> filled_by;
  int64_t free_bytes = 0;  // The disk space that is available for the app's instances.
  std::vector<std::string> exclude;
  std::vector<std::string> outside;
  Duration soak = 0s;
  std::string runtime;
  std::vector<std::string> items;
  // How many more instances its ports and its `dir` allow. Unset if there is no limit, or it is not known.
  std::optional<int64_t> places_left;
  bool user_per_instance = false;
  bool sleeps = false;  // Its idle instances sleep on this box.
  REHOME_FIELDS(name, movable, regions, problem, filled_by, free_bytes, exclude, outside, soak, runtime,
                items, places_left, user_per_instance, sleeps)
};

// An instance that the box serves, which is one whose registry row no operation holds.
struct ServedHost {
  HostName host;
  bool running = false;
  int64_t bytes = 0;      // The size of its data.
  int64_t revision = 0;   // The revision of the record that the box last acted on.
  std::string problem;    // Why the app is not running or not healthy, if it should be.
  bool soaking = false;   // This run of the app has not yet been healthy for `health.soak`.
  int64_t restarts = 0;   // Restarts after an exit or a hang, since the instance came to this box.
  std::string last_exit;  // How the app last ended, such as "exit status 1".
  std::optional<Time> last_exit_at;
  std::string env_format;  // The format of its env file. Empty means shell.
  bool asleep = false;     // The app was stopped because it was idle, and a request or a timer starts it.
  REHOME_FIELDS(host, running, bytes, revision, problem, soaking, restarts, last_exit, last_exit_at,
                env_format, asleep)
};

// The standby copy of an instance that the box replicates.
struct FleetStandby {
  HostName host;
  std::optional<Time> at;  // When the copy was made. Unset if the agent has made none since it started.
  bool overdue = false;    // It is so old that the box pages about it.
  REHOME_FIELDS(host, at, overdue)
};

// A role is armed when it is wired, and so is every hook that it needs.
struct RoleState {
  bool armed = false;
  std::vector<std::string> missing;  // What it lacks, if it is not armed.
  REHOME_FIELDS(armed, missing)
};

// A stub that the box has wired, with what the start gate needs to decide whether a move may go ahead.
struct FleetStub {
  Stub stub;
  std::vector<std::string> stalls;  // The roles that cannot finish their part while the stub is wired.
  // The apps whose moves call the stubbed hook. Unset means all apps.
  std::optional<std::vector<AppName>> apps;
  REHOME_FIELDS(stub, stalls, apps)
};

// How a box has wired one hook, for people to read. A script is named by its program alone, since its
// arguments may be secret.
struct HookWiring {
  std::string provider;  // Such as "sealer", "exec: ./flush.sh" or "stub: wait".
  std::vector<std::string> before;
  std::vector<std::string> around;
  std::vector<std::string> after;
  REHOME_FIELDS(provider, before, around, after)
};

// When a box last passed a request or a connection for a host on to another box.
struct ForwardedHost {
  HostName host;
  Time at;
  REHOME_FIELDS(host, at)
};

// What a box's router tells other boxes and the operator.
struct PublishedRouter {
  std::string address;  // Where other boxes' routers reach it, as HOST:PORT. Empty if they cannot.
  std::vector<ForwardedHost> forwarded;
  REHOME_FIELDS(address, forwarded)
};

struct FleetEntry {
  static constexpr int64_t format = 1;
  BoxName box;
  Region region;
  DiskId disk;                          // Identifies the box's data_dir. A box name belongs to one disk id.
  Time at;                              // When the entry was written, by that box's clock.
  std::string version;                  // The release of rehome.
  std::vector<int64_t> protocols;       // The values of `move_protocol` that the box supports.
  std::string key_fingerprint;          // Shows whether two boxes have the same key.
  std::optional<DataStore> data_store;  // Unset if the box has none, and so cannot be a move's target.
  std::map<std::string, RoleState> roles;  // By the role's name.
  std::vector<FleetApp> apps;
  std::vector<ServedHost> hosts;
  bool signed_off = false;  // The agent shut down cleanly. Its apps may still be running.
  // Set by `rehome box forget`: the name is free again. The entry is kept, so that no compare-and-swap ever
  // meets a missing key.
  bool forgotten = false;
  std::string boot;  // Identifies the boot. It tells a machine from its clone, which has the same disk id.
  int64_t pending_pages = 0;  // Pages in the box's outbox that are not yet delivered.
  std::vector<UnguardedService> unguarded;
  std::vector<FleetStub> stubs;
  std::vector<std::string> env_formats;  // The env file formats that its agent reads. Empty means only shell.
  bool answers_dry_runs = false;         // False for the agents of early releases.
  bool proves_store = false;  // Its control store is a directory, and it takes part in store.prove.
  // For `rehome hooks plan`: each hook of a move that is not off. An item's two are under "item.seal NAME"
  // and "item.land NAME". Empty for the agents of early releases.
  std::map<std::string, HookWiring> wiring;
  std::optional<PublishedRouter> router;  // Unset unless route.status is wired.
  bool takes_restarts = false;            // Its agent acts on Record::restart.
  std::vector<FleetStandby> standby;
  Duration heartbeat = 0s;  // How often the box writes this entry. Zero for the agents of early releases.
  // How many sleeping instances `hosts` and `standby` leave out, so that the entry stays small. They are
  // those that have slept longest, and have no problem.
  int64_t unlisted_asleep = 0;
  int64_t unlisted_standby = 0;    // How many of those have a standby copy.
  bool knows_eviction = false;     // Its agent can read the record of an evicted instance.
  bool fires_cron_timers = false;  // False for the agents of early releases.
  REHOME_FIELDS(box, region, disk, at, version, protocols, key_fingerprint, data_store, roles, apps, hosts,
                signed_off, forgotten, boot, pending_pages, unguarded, stubs, env_formats, answers_dry_runs,
                proves_store, wiring, router, takes_restarts, standby, heartbeat, unlisted_asleep,
                unlisted_standby, fires_cron_timers, knows_eviction)

  // Returns whether the box has not written its entry for `silent_after`.
  bool is_silent(Time now, Duration silent_after) const { return now - at >= silent_after; }
  // Returns whether an agent is running on the box, as far as the entry shows.
  bool is_fresh(Time now, Duration silent_after) const {
    return !signed_off && !is_silent(now, silent_after);
  }
  // Returns null if the box does not declare the app.
  const FleetApp* app(const AppName& name) const {
    const auto found = std::ranges::find(apps, name, &FleetApp::name);
    return found != apps.end() ? &*found : nullptr;
  }
  // Returns null if the box does not serve the instance.
  const ServedHost* served(const HostName& host) const {
    const auto found = std::ranges::find(hosts, host, &ServedHost::host);
    return found != hosts.end() ? &*found : nullptr;
  }
  // Like served(), but it also describes a sleeping instance that the entry leaves out. Its size is unknown.
  std::optional<ServedHost> served_or_asleep(const Record& record) const {
    if (const ServedHost* listed = served(record.host)) return *listed;
    const FleetApp* its_app = app(record.app);
    if (unlisted_asleep == 0 || its_app == nullptr || !its_app->sleeps || record.holder != box ||
        record.wish != Wish::running || !properties(record.state()).is_before_stop())
      return std::nullopt;
    return ServedHost{.host = record.host, .asleep = true};
  }
};

}  // namespace rehome
