// A box's YAML, as checked and typed settings.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/config/yaml.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// Where something was set.
struct Origin {
  Path file;
  int line = 0;

  std::string str() const { return line > 0 ? text("{}:{}", file, line) : file.native(); }
};

REHOME_ENUM(Isolation, none, process)

// The variables that a script or an isolated plugin gets, beside a few harmless ones such as PATH.
struct ListedVariables {
  std::map<std::string, Value> env;   // Each a string, or a secret that is still a reference.
  std::vector<std::string> pass_env;  // Copied from this process's environment, where they are set.
};

struct PluginEntry {
  Path library;  // Resolved, also for a bundled name.
  Value config;  // Its secrets are still references.
  Origin origin;
  config::Node written;  // `config` with its lines and spellings.
  bool bundled = false;
  std::optional<Isolation> isolation;  // Nothing: the plugin's hooks decide.
  std::optional<Digest> pin;
  ListedVariables variables;
};

// What one entry under `hooks:` says.
struct Binding {
  enum class Kind { off, plugins, stub, script };
  Kind kind = Kind::off;
  std::vector<std::string> plugins;  // Keys of Config::plugins, or `core_provider`.
  Outcome stub_outcome = Outcome::ok;
  Value stub_result;
  std::vector<std::string> command;
  std::optional<Duration> timeout;
  Origin origin;
  bool by_group = false;      // The entry named the hook's group, not the hook.
  ListedVariables variables;  // A script's.
};

// One entry under `items:`.
struct ItemEntry {
  Binding seal;
  Binding land;
};

// The provider of the hooks that the program serves itself.
constexpr const char* core_provider = "core";

// Of a live move. Each box judges by its own.
struct Deadlines {
  Duration preparing = 6h;
  Duration cut = 5min;
  Duration landing = 2min;
  Duration release = 10min;  // Of a rollback's target.
  Duration stall = 5s;       // How long a cut may make no progress.
  Duration outage = 10s;     // How long a stopped source waits for the store before it serves again.
};

struct MoveSettings {
  std::vector<Mode> modes{Mode::offline, Mode::live};
  int64_t max_moves = 1;
  Duration heartbeat = 20s;
  int64_t bandwidth = 0;  // Bytes a second for rounds that go while their app serves. 0: no limit.
  Deadlines deadlines;
};

REHOME_ENUM(LogFormat, text, json)

// Of an HTTP server.
struct ConsoleSettings {
  std::string address = "127.0.0.1";
  int64_t port = 7070;
  Path certificate_file;  // With `private_key_file`, it turns TLS on.
  Path private_key_file;
  Duration request_timeout = 10s;  // For a client to send its whole request.
};

struct Config {
  Path file;
  BoxInfo box;
  bool has_data_store = true;  // False under `data_store: off`: nothing can move here.
  std::map<std::string, App> apps;
  MoveSettings moves;
  ConsoleSettings console;
  std::optional<ConsoleSettings> metrics;  // The agent's server, if it has one.
  Level log_level = Level::info;
  LogFormat log_format = LogFormat::text;
  std::set<std::string, std::less<>> traced;  // Hooks, with groups spelled out.
  Path plugin_dir;
  std::map<std::string, PluginEntry> plugins;
  // By hook: the entry that wins, with groups spelled out and the default wiring laid under the box's.
  // A hook that no entry covers is absent.
  std::map<std::string, Binding> hooks;
  std::map<std::string, ItemEntry> items;
  bool allow_unsafe_stubs = false;
};

// Where the program's own files are.
struct Installation {
  Path plugin_dir;
  Path default_wiring;
  Path page_dir;

  // Beside the running program, in ../lib/rehome and ../share/rehome.
  static Installation find();
};

// Each is one line: "FILE:LINE: what is wrong; what to do".
using Problems = std::vector<std::string>;

// Reports every problem in one run. It reads the two files, and touches nothing else.
tl::expected<Config, Problems> load_config(const Path& file, const Installation& installation);

std::vector<std::pair<std::string_view, const Binding*>> all_bindings(const Config& config);
bool is_library_path(std::string_view written);
std::map<std::string, Path> bundled_libraries(const Path& plugin_dir);

bool is_routed_by_scheme(const Config& config, std::string_view hook, const Binding& binding);

// An empty URL is the control store's. Nothing when there is no such entry.
std::optional<std::string> plugin_for_store(const Config& config, const std::string& url);

// Names in those bindings the plugins of the box's own stores, which are then checked and shown as any other.
// One that only another region's store needs is not loaded before a move goes there.
void bind_own_stores(Config& config);
// Whether this is such an entry of the default wiring.
bool is_spare_store_plugin(const Config& config, const std::string& name);

}  // namespace rehome
