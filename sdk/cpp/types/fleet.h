// What each box says of itself.
#pragma once

#include <algorithm>

#include "sdk/cpp/types/record.h"

namespace rehome {

// The formats and the protocol of a move. Boxes can take part in one together if they share a number.
constexpr int64_t move_protocol = 1;

// A service that its manager could start on this box without asking rehome.
struct UnguardedService {
  HostName host;
  std::string advice;  // Why, and the lines that mend it.
  REHOME_FIELDS(host, advice)
};

struct FleetApp {
  AppName name;
  bool movable = true;
  std::vector<Region> regions;
  std::string problem;  // Why the box cannot run the app, if it cannot.
  // The hosts that have taken all of its ports, or its one directory. Empty while there is room.
  std::vector<HostName> filled_by;
  int64_t free_bytes = 0;
  std::vector<std::string> exclude;
  std::vector<std::string> outside;
  Duration soak = 0s;
  REHOME_FIELDS(name, movable, regions, problem, filled_by, free_bytes, exclude, outside, soak)
};

// An instance whose row is not held.
struct ServedHost {
  HostName host;
  bool running = false;
  int64_t bytes = 0;
  int64_t revision = 0;  // Of the record that the box last acted on.
  std::string problem;   // Why the app is not running or not healthy, if it should be.
  bool soaking = false;  // This run of the app has not yet been healthy for `health.soak`.
  int64_t restarts = 0;  // After an exit or a hang, since the instance came to this box.
  std::string last_exit;
  std::optional<Time> last_exit_at;
  std::string env_format;  // Of its env file. Empty: shell.
  REHOME_FIELDS(host, running, bytes, revision, problem, soaking, restarts, last_exit, last_exit_at,
                env_format)
};

struct RoleState {
  bool armed = false;
  std::vector<std::string> missing;
  REHOME_FIELDS(armed, missing)
};

// A stub, with what the start gate needs to judge it.
struct FleetStub {
  Stub stub;
  std::vector<std::string> stalls;           // The roles that cannot finish their part while it is wired.
  std::optional<std::vector<AppName>> apps;  // Whose moves call the hook. Nothing: every app's.
  REHOME_FIELDS(stub, stalls, apps)
};

struct FleetEntry {
  static constexpr int64_t format = 1;
  BoxName box;
  Region region;
  DiskId disk;
  Time at;
  std::string version;
  std::vector<int64_t> protocols;
  std::string key_fingerprint;
  std::optional<DataStore> data_store;
  std::map<std::string, RoleState> roles;
  std::vector<FleetApp> apps;
  std::vector<ServedHost> hosts;
  bool signed_off = false;  // The agent ended in good order. Its apps may still run.
  bool forgotten = false;   // The name is free. The entry stays, so that no swap can meet a missing key.
  std::string boot;         // Tells a machine from its clone, which has the same disk id.
  int64_t pending_pages = 0;
  std::vector<UnguardedService> unguarded;
  std::vector<FleetStub> stubs;
  std::vector<std::string> env_formats;  // Those that its agent reads. Empty: only shell.
  bool answers_dry_runs = false;         // The agents of early releases do not.
  bool proves_store = false;             // Its control store is a directory, and it calls `store.prove`.
  REHOME_FIELDS(box, region, disk, at, version, protocols, key_fingerprint, data_store, roles, apps, hosts,
                signed_off, forgotten, boot, pending_pages, unguarded, stubs, env_formats, answers_dry_runs,
                proves_store)

  bool is_silent(Time now, Duration silent_after) const { return now - at >= silent_after; }
  // Whether an agent can be expected to act there.
  bool is_fresh(Time now, Duration silent_after) const {
    return !signed_off && !is_silent(now, silent_after);
  }
  const FleetApp* app(const AppName& name) const {
    const auto found = std::ranges::find(apps, name, &FleetApp::name);
    return found != apps.end() ? &*found : nullptr;
  }
  const ServedHost* served(const HostName& host) const {
    const auto found = std::ranges::find(hosts, host, &ServedHost::host);
    return found != hosts.end() ? &*found : nullptr;
  }
};

}  // namespace rehome
