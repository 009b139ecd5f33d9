// An app as a box's YAML declares it, an instance of that app on the box, and what a runtime observes of its
// processes. The core fills these in and passes them to hooks. docs/config.md and docs/apps.md describe the
// settings.
#pragma once

#include <compare>

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// Which of SQLite's checks a target runs on the databases: quick_check, integrity_check or none.
REHOME_ENUM(Integrity, quick, full, off)

// The ports that an app's instances may use, both ends included. Both are 0 if the app listens on no port.
struct PortRange {
  int64_t first = 0;
  int64_t last = 0;
  REHOME_FIELDS(first, last)
};

// How to check an app's health. With neither `http` nor `command`, an app is healthy once it accepts
// connections on its port or, if it has no port, once it runs.
struct Health {
  std::string http;                  // A path to GET. A status from 200 to 399 means healthy.
  std::vector<std::string> command;  // Exit status 0 means healthy. It takes precedence over `http`.
  Duration timeout = 30s;            // How long a started app may take to become healthy.
  Duration soak = 5s;                // How long the app must stay healthy on a move's target.
  Duration interval = 10s;           // The time between checks of a healthy app.
  Duration grace = 30s;              // How long the app may stay unhealthy before an operator is paged.
  bool restart = false;              // Whether the app is also restarted after `grace`.
  REHOME_FIELDS(http, command, timeout, soak, interval, grace, restart)
};

// Which parts of an instance's directory are moved, and how. Patterns are shell globs on paths relative to
// the directory. A pattern without a slash matches a name at any depth, and a match covers everything below
// it.
struct Selection {
  std::vector<std::string> exclude;  // Patterns for paths that stay behind.
  // A file with SQLite's header is moved as a database if it matches one of these patterns. Any other file is
  // moved as plain bytes.
  std::vector<std::string> databases{"*"};
  int64_t max_entries = 1'000'000;  // A directory over either of these two limits is not moved.
  int64_t max_bytes = int64_t{256} << 30U;
  REHOME_FIELDS(exclude, databases, max_entries, max_bytes)
};

// Where an app gets its program, if that is published to the store. See docs/builds.md.
struct BuildSource {
  std::string channel = "stable";  // The channel that its instances follow.
  std::vector<std::string> trust;  // The public keys whose signatures this box accepts.
  REHOME_FIELDS(channel, trust)
};

// What one instance's processes may use together. 0 means no limit.
struct Limits {
  int64_t memory = 0;       // In bytes.
  int64_t cpu_percent = 0;  // 100 is one core.
  int64_t processes = 0;    // Threads count too.
  REHOME_FIELDS(memory, cpu_percent, processes)
};

// When an app's idle instances are stopped until they are needed. See docs/sleep.md.
struct SleepRules {
  Duration after = 5min;                // How long an instance must have been idle.
  std::optional<Duration> evict_after;  // How long it may sleep before only its copy in the store is kept.
  // Requests that neither wake an instance nor keep it awake: by shell globs on the path, and by parts of
  // the User-Agent header.
  std::vector<std::string> ignore_paths;
  std::vector<std::string> ignore_user_agents;
  REHOME_FIELDS(after, evict_after, ignore_paths, ignore_user_agents)
};

// One entry under `apps:`. The commands and variables still hold the placeholders {port}, {host}, {build} and
// {dir}, which the runtime fills in.
struct App {
  AppName name;
  std::vector<std::string> command;
  PortRange ports;
  Variables env;      // Variables that must be the same on both boxes of a move.
  Variables box_env;  // Variables that may differ between boxes.
  Health health;
  std::string user;  // USER or USER:GROUP, as find_user() takes it. Empty means the agent's user.
  std::string dir;   // The instance's directory, which may hold {host}. Empty means one under data_dir.
  std::vector<std::string> version;  // A command that prints the name of the build.
  Selection selection;
  std::vector<std::string> outside;  // Globs of paths that the app may use outside its directory.
  Integrity integrity = Integrity::quick;
  std::vector<Region> regions;  // The regions that the app may run in. Empty means any.
  bool movable = true;
  Duration stop_timeout = 10s;  // How long the app has to exit before it is killed.
  // The plugin that serves the runtime hooks for this app. Empty means the one that is wired under `hooks:`.
  std::string runtime;
  std::vector<std::string> items;         // The entries under `items:` that apply to this app.
  std::optional<BuildSource> builds;      // Set if the app's program is published to the store.
  std::vector<std::string> opens_lazily;  // Patterns for databases that a healthy app need not have opened.
  bool block_on_damage = false;    // If true, a database that fails the `integrity` check may not land here.
  bool user_per_instance = false;  // Each instance runs as a uid of its own, which is then in `user`.
  std::optional<Limits> limits;
  // The interval between standby copies, for the instances that have no setting of their own.
  std::optional<Duration> replication;
  std::optional<SleepRules> sleep;  // Unset if its instances never sleep.
  REHOME_FIELDS(name, command, ports, env, box_env, health, user, dir, version, selection, outside, integrity,
                regions, movable, stop_timeout, runtime, items, builds, opens_lazily, block_on_damage,
                user_per_instance, limits, replication, sleep)

  // Returns false for the placeholder that stands for an app which this box's config does not declare.
  bool is_known() const { return !command.empty() || !runtime.empty(); }
  // Returns whether all instances would share one directory, so that the box can hold only one.
  bool has_one_dir() const { return !dir.empty() && dir.find("{host}") == std::string::npos; }
};

// An instance of an app, with the paths of its parts on this box. Any of those files may be absent.
struct Instance {
  HostName host;
  App app;
  int64_t port = 0;  // 0 if the app has none, or none has been assigned yet.
  Path dir;          // The app's data, and its working directory.
  Path env_file;     // The variables that the operator gave when creating the instance.
  Path config_file;  // The instance's settings, as settings.render writes them.
  Path key_file;     // The instance key, if rehome generated one. It is not the deployment's key.
  Path marker_file;  // Says which incarnation and generation the data belongs to.
  Path run_dir;      // Belongs to the runtime, for the fence, process state and the app's log.
  // For an app with `builds`: the symlink to the build that would run next or, in a start, the exact program
  // that was chosen.
  Path build;
  // Holds the syntax of `env_file`: `systemd` or `dotenv`. If this file is absent, the syntax is the shell's.
  Path env_format_file;
  REHOME_FIELDS(host, app, port, dir, env_file, config_file, key_file, marker_file, run_dir, build,
                env_format_file)
};

// When an app first opens a database, as far as its runtime could tell.
REHOME_ENUM(Opened, on_demand, before_healthy, before_listening)

// Which of an app's processes may write to a database. A privileged process, such as one of root's, overrides
// modes and ACLs.
REHOME_ENUM(Writer, none, privileged, unprivileged)

// A database in the instance's directory that the app has used on the source. The target checks that its app
// uses the same one, and not an old copy elsewhere.
struct UsedDatabase {
  Path path;  // Relative to the instance's directory.
  Opened opened = Opened::on_demand;
  // Whether the app keeps it open. If not, only a runtime that watches the app's writes can see that it is
  // used.
  bool stays_open = false;
  std::optional<Writer> writer;  // Who could write to it on the source. The target's app needs the same.
  REHOME_FIELDS(path, opened, stays_open, writer)
};

// The variable in which an app gets its instance key, a secret that stays the same across moves.
constexpr const char* instance_key_variable = "REHOME_INSTANCE_KEY";

// Identifies one process for the whole of a boot. A pid alone does not, because pids are reused.
struct ProcessId {
  int64_t pid = 0;
  int64_t started = 0;  // The process's start time, in clock ticks since boot.
  auto operator<=>(const ProcessId&) const = default;
  REHOME_FIELDS(pid, started)
};

}  // namespace rehome
