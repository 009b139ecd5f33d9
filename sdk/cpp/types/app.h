// An app as a box's YAML declares it, and an instance of it on that box.
#pragma once

#include <compare>

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

REHOME_ENUM(Integrity, quick, full, off)

// Both are 0 for an app that listens on no port.
struct PortRange {
  int64_t first = 0;
  int64_t last = 0;
  REHOME_FIELDS(first, last)
};

// With neither `http` nor `command`, an app is healthy once it accepts connections on its port or, if it
// has none, once it runs.
struct Health {
  std::string http;
  std::vector<std::string> command;
  Duration timeout = 30s;
  Duration soak = 5s;       // How long the app must stay healthy on a move's target.
  Duration interval = 10s;  // Between the checks of a healthy app.
  Duration grace = 30s;     // How long the app may stay unhealthy before an operator is paged.
  bool restart = false;     // Whether the app is also restarted then.
  REHOME_FIELDS(http, command, timeout, soak, interval, grace, restart)
};

// Which part of an instance's directory moves, and how. Patterns are shell globs on paths relative to the
// directory; one without a slash matches a name at any depth, and a match covers all that is below it.
struct Selection {
  std::vector<std::string> exclude;
  // A file with SQLite's header is a database if it matches. Any other file moves as plain bytes.
  std::vector<std::string> databases{"*"};
  int64_t max_entries = 1'000'000;
  int64_t max_bytes = int64_t{256} << 30U;
  REHOME_FIELDS(exclude, databases, max_entries, max_bytes)
};

// Of an app whose program is published to the store.
struct BuildSource {
  std::string channel = "stable";
  std::vector<std::string> trust;  // Public keys.
  REHOME_FIELDS(channel, trust)
};

// {port}, {host}, {build} and {dir} stand unfilled in the commands and variables.
struct App {
  AppName name;
  std::vector<std::string> command;
  PortRange ports;
  Variables env;
  Variables box_env;
  Health health;
  std::string user;                  // As `find_user` takes it. Empty: the agent's.
  std::string dir;                   // Empty: under data_dir. It may hold {host}.
  std::vector<std::string> version;  // A command that prints the name of the build.
  Selection selection;
  std::vector<std::string> outside;  // Globs of databases that it may open outside its directory.
  Integrity integrity = Integrity::quick;
  std::vector<Region> regions;  // Empty: any.
  bool movable = true;
  Duration stop_timeout = 10s;
  std::string runtime;             // A plugin that serves the runtime hooks for this app. Empty: as wired.
  std::vector<std::string> items;  // The box's manifest items that apply to it.
  std::optional<BuildSource> builds;
  std::vector<std::string> opens_lazily;  // Patterns for databases that a healthy app need not have opened.
  bool block_on_damage = false;           // A database that fails the `integrity` check may not land here.
  REHOME_FIELDS(name, command, ports, env, box_env, health, user, dir, version, selection, outside, integrity,
                regions, movable, stop_timeout, runtime, items, builds, opens_lazily, block_on_damage)

  // False for the stand-in of an app that the box's config lacks.
  bool is_known() const { return !command.empty() || !runtime.empty(); }
  bool has_one_dir() const { return !dir.empty() && dir.find("{host}") == std::string::npos; }
};

// Where an instance's parts are on this box. Any of them may be absent.
struct Instance {
  HostName host;
  App app;
  int64_t port = 0;
  Path dir;
  Path env_file;
  Path config_file;  // Its settings, rendered.
  Path key_file;     // The instance key that a box minted.
  Path marker_file;
  Path run_dir;  // The runtime's own: the fence, process state and the app's log.
  Path build;    // For an app with `builds`: its live link or, at a start, the very program that may run.
  // Names the syntax of `env_file`: `systemd` or `dotenv`. Without this file, the syntax is the shell's.
  Path env_format_file;
  REHOME_FIELDS(host, app, port, dir, env_file, config_file, key_file, marker_file, run_dir, build,
                env_format_file)
};

// When an app first opens a database, as far as its runtime could tell.
REHOME_ENUM(Opened, on_demand, before_healthy, before_listening)

// Which of an app's processes have the permission to write a database. A privileged one, as root's are,
// overrides modes and ACLs.
REHOME_ENUM(Writer, none, privileged, unprivileged)

// A database in the instance's directory that the app has used. The target's app must use it too.
struct UsedDatabase {
  Path path;  // Relative to the instance's directory.
  Opened opened = Opened::on_demand;
  bool stays_open = false;       // Otherwise only a runtime that watches the app's writes can see its use.
  std::optional<Writer> writer;  // On the source. The target's app needs the same permission.
  REHOME_FIELDS(path, opened, stays_open, writer)
};

constexpr const char* instance_key_variable = "REHOME_INSTANCE_KEY";

struct ProcessId {
  int64_t pid = 0;
  int64_t started = 0;  // Clock ticks since boot.
  auto operator<=>(const ProcessId&) const = default;
  REHOME_FIELDS(pid, started)
};

}  // namespace rehome
