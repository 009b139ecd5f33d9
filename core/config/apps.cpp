#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/config/sections.h"
#include "sdk/cpp/types/builds.h"
#include "sdk/internal/box/instance_user.h"
#include "sdk/internal/crypto/signing.h"
#include "sdk/internal/env/env_file.h"

namespace rehome::config {
namespace {

void read_ports(const Setting& setting, PortRange& ports) {
  constexpr int64_t last_port = 65535;
  if (!setting.present()) return;
  if (!setting.is(Node::Kind::scalar)) {
    setting.expected("a port such as 8081, or a range such as 20000-20999");
    return;
  }
  const std::vector<std::string_view> ends = split(setting.node().text, '-');
  ports = {whole_number(trim(ends.front())).value_or(0), whole_number(trim(ends.back())).value_or(0)};
  if (ends.size() > 2 || ports.first < 1 || ports.first > ports.last || ports.last > last_port) {
    setting.complain(text("{} is not a port from 1 to {}, or a range such as 20000-20999",
                          shown(setting.node().text), last_port));
  }
}

void read_variables(const Setting& setting, Variables& variables) {
  for (const Setting& entry : setting.entries()) {
    check_variable_name(entry, entry.node().key);
    entry.read(variables[entry.node().key]);
  }
}

void read_health(const Setting& setting, bool has_port, Health& health) {
  Section section(setting);
  if (const Setting http = section["http"]; http.read(health.http)) {
    const auto is_blank = [](unsigned char c) { return c <= ' '; };
    if (!health.http.starts_with('/') || std::any_of(health.http.begin(), health.http.end(), is_blank)) {
      http.complain("expected a path such as /healthz, with no spaces");
    }
    if (!has_port) http.complain("the app has no port to ask; give it a 'port'");
  }
  if (section["command"].read_command(health.command) && !health.http.empty()) {
    setting.complain("it has both 'http' and 'command'; keep one of them");
  }
  section["timeout"].read(health.timeout);
  section["soak"].read(health.soak, 0ms);
  section["interval"].read(health.interval);
  section["grace"].read(health.grace, 0ms);
  section["restart"].read(health.restart);
}

void refuse_placeholder(const Setting& setting, std::string_view placeholder, std::string_view why) {
  if (setting.is(Node::Kind::scalar) && setting.node().text.find(placeholder) != std::string::npos)
    setting.complain(text("it uses {}, but {}", placeholder, why));
  if (!setting.is(Node::Kind::list) && !setting.is(Node::Kind::map)) return;
  for (const Setting& inner : setting.is(Node::Kind::map) ? setting.entries() : setting.items()) {
    refuse_placeholder(inner, placeholder, why);
  }
}

void read_builds(const Setting& setting, App& app) {
  if (!setting.present()) return;
  BuildSource& source = app.builds.emplace();
  Section section(setting);
  if (ChannelName channel; section["channel"].read(channel)) source.channel = channel.str();
  const Setting trust = section.required("trust");
  const std::vector<Setting> keys = trust.items();
  if (trust.is(Node::Kind::list) && keys.empty()) trust.complain("with no key, no build could ever run");
  for (const Setting& key : keys) {
    // The message does not quote the value, which may be the private key.
    if (key.read(source.trust.emplace_back()) && !is_public_key(source.trust.back()))
      key.complain("expected a public key, as `rehome build keygen` prints it: ed25519: and 64 digits");
  }
  if (!app.version.empty()) setting.complain("the app has both 'builds' and 'version'; keep one of them");
  const auto names_build = [](const std::string& word) { return word.find("{build}") != std::string::npos; };
  if (!app.command.empty() && std::ranges::none_of(app.command, names_build))
    setting.complain("the app's command does not use {build}, so it would not run the build");
}

// Returns true if `inner` is `outer` or lies below it, either as written or once symlinks are followed.
bool contains(const Path& outer, const Path& inner) {
  const auto leads = [](const Path& a, const Path& b) {
    return !a.empty() && std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first == a.end();
  };
  std::error_code unreadable;
  return leads(outer, inner) ||
         leads(weakly_canonical(outer, unreadable), weakly_canonical(inner, unreadable));
}

Path directory_of_store(const std::string& url) {
  return url.starts_with(file_scheme) ? url.substr(file_scheme.size()) : "";
}

// A move sends the whole directory away and parks it, so it must hold nothing of rehome's own.
void check_dir(const Setting& setting, const Path& dir, const Config& config) {
  const std::initializer_list<std::pair<std::string_view, Path>> own{
      {"data_dir", config.box.data_dir},
      {"key_file", config.box.key_file},
      {"the store", directory_of_store(config.box.store)},
      {"the data store", directory_of_store(config.box.data_store)},
      {"this config file", config.file}};
  for (const auto& [name, path] : own) {
    if (!contains(dir, path) && !contains(path, dir)) continue;
    setting.complain(text("{} {} {}; give the app a directory of its own", shown(dir.native()),
                          contains(dir, path) ? "contains" : "is inside", name));
    return;
  }
  const auto is_used = [&](const char* placeholder) {
    return dir.native().find(placeholder) != std::string::npos;
  };
  if (is_used("{port}") || is_used("{dir}") || is_used("{build}"))
    setting.complain("only {host} is filled in here");
}

// Takes a number of cores, such as 1.5, or a share of one, such as 50%.
void read_cpu(const Setting& setting, int64_t& percent) {
  std::string written;
  if (!setting.read(written)) return;
  const bool is_share = written.ends_with('%');
  const char* end = written.data() + written.size() - (is_share ? 1 : 0);
  double amount = 0;
  const bool is_number = std::from_chars(written.data(), end, amount, std::chars_format::fixed).ptr == end;
  if (!is_share) amount *= 100;
  if (is_number && amount >= 1 && amount <= 1'000'000) {
    percent = std::llround(amount);
  } else {
    setting.complain(text("{} is not a number of cores from 0.01 to 10000, or a share of one such as 50%",
                          shown(written)));
  }
}

// A service manager has its own settings for both, and starts the app without rehome's.
void read_isolation(Section& section, App& app) {
  constexpr int64_t least_memory = int64_t{1} << 20U;
  constexpr int64_t most_processes = int64_t{1} << 22U;
  const Setting user = section["user"];
  app.user_per_instance = user.read(app.user) && app.user == per_instance_user;
  if (app.user.starts_with(text("{}:", per_instance_user)))
    user.complain("per-instance takes no group, since each instance gets a group of its own");
  if (app.user_per_instance && !app.runtime.empty())
    user.complain("per-instance is not for an app with a 'runtime'; under systemd, give each unit its User=");

  const Setting setting = section["limits"];
  if (setting.present() && !app.runtime.empty()) {
    setting.complain(
        "these are not for an app with a 'runtime'; under systemd, set MemoryMax=, CPUQuota= and TasksMax=");
  }
  if (!setting.present()) return;
  Limits& wanted = app.limits.emplace();
  Section limits(setting);
  if (const Setting memory = limits["memory"];
      memory.read_size(wanted.memory) && wanted.memory < least_memory)
    memory.complain("no program runs in less than 1MiB; give a unit, as in 256MiB");
  read_cpu(limits["cpu"], wanted.cpu_percent);
  limits["processes"].read(wanted.processes, 1, most_processes);
}

void read_replication(const Setting& setting, const Config& config, App& app) {
  Duration interval = 0ms;
  if (!setting.read(interval, 100ms)) return;
  app.replication = interval;
  if (!config.has_data_store) setting.complain("standby copies need a data store, and 'data_store' is off");
}

void read_ignored(const Setting& setting, bool are_paths, std::vector<std::string>& patterns) {
  for (const Setting& item : setting.items()) {
    if (!item.read(patterns.emplace_back())) continue;
    if (are_paths && (!patterns.back().starts_with('/') || patterns.back().find('?') != std::string::npos))
      item.complain("expected a path such as /healthz or /status/*, with no query");
    if (trim(patterns.back()).empty()) item.complain("an empty name would match every request");
  }
}

void read_sleep(const Setting& setting, const Config& config, App& app) {
  if (!setting.present()) return;
  SleepRules& rules = app.sleep.emplace();
  Section section(setting);
  section.required("after").read(rules.after);
  const Setting evict_after = section["evict_after"];
  if (Duration period = 0ms; evict_after.read(period)) rules.evict_after = period;
  if (rules.evict_after && !config.has_data_store)
    evict_after.complain("an evicted instance is kept in the data store, and 'data_store' is off");
  read_ignored(section["ignore_paths"], true, rules.ignore_paths);
  read_ignored(section["ignore_user_agents"], false, rules.ignore_user_agents);
  if (app.ports.first == 0) setting.complain("no request could wake an app without a port; give it a 'port'");
  if (!app.runtime.empty())
    setting.complain("this is not for an app with a 'runtime', whose manager would start it without a wake");
}

void read_selection(Section& section, Selection& selection) {
  section["exclude"].read(selection.exclude);
  section["databases"].read(selection.databases);
  section["max_entries"].read(selection.max_entries, 1, 1'000'000'000);
  section["max_bytes"].read_size(selection.max_bytes);
}

}  // namespace

void check_variable_name(const Setting& setting, std::string_view name) {
  if (!is_variable_name(name))
    setting.complain("this is not a variable name; use letters, digits and '_', and begin with no digit");
}

App read_app(const Setting& entry, const Config& config, WiringReader& wiring) {
  App app;
  entry.accept(AppName::parse(entry.node().key), app.name);
  Section section(entry);
  // Another runtime may know how to start the app without being told.
  const Setting runtime = section["runtime"];
  wiring.read_plugin_name(runtime, app.runtime);
  (runtime.present() ? section["command"] : section.required("command")).read_command(app.command);
  const Setting port = section["port"];
  read_ports(port, app.ports);
  read_variables(section["env"], app.env);
  read_variables(section["box_env"], app.box_env);
  read_health(section["health"], port.present(), app.health);
  read_isolation(section, app);
  Path dir;
  if (const Setting setting = section["dir"]; setting.read(dir)) check_dir(setting, dir, config);
  app.dir = dir;
  section["version"].read_command(app.version);
  read_selection(section, app.selection);
  section["outside"].read(app.outside);
  section["opens_lazily"].read(app.opens_lazily);
  section["integrity"].read(app.integrity);
  section["block_on_damage"].read(app.block_on_damage);
  section["regions"].read(app.regions);
  section["movable"].read(app.movable);
  read_replication(section["replication"], config, app);
  read_sleep(section["sleep"], config, app);
  section["stop_timeout"].read(app.stop_timeout, 0ms);
  read_builds(section["builds"], app);
  for (const char* key : {"command", "env", "box_env", "health", "version"}) {
    if (!port.present())
      refuse_placeholder(entry.child(key), "{port}", "the app has no port; give it a 'port'");
    if (!app.builds) refuse_placeholder(entry.child(key), "{build}", "the app has no 'builds'");
  }
  return app;
}

}  // namespace rehome::config
