// A box's config file as checked, typed settings. The agent and every command start by calling load_config,
// and then only read the Config. docs/config.md describes each key.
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

// The file and line where something was set, for messages. Line 0 stands for the whole file.
struct Origin {
  Path file;
  int line = 0;

  std::string str() const { return line > 0 ? text("{}:{}", file, line) : file.native(); }
};

// Where a plugin runs: in rehome's own process (`none`), or in a helper process (`process`).
REHOME_ENUM(Isolation, none, process)

// The `env` and `pass_env` keys of a script or an isolated plugin. It gets these environment variables, and a
// few harmless ones such as PATH.
struct ListedVariables {
  std::map<std::string, Value> env;   // Each is a string, or an unread {env: NAME} or {file: PATH}.
  std::vector<std::string> pass_env;  // Names to copy from this process's environment, if they are set.
};

// One entry under `plugins:`.
struct PluginEntry {
  Path library;  // An absolute path, even if the entry gave a bundled name.
  Value config;  // Secrets in it have not been read yet.
  Origin origin;
  config::Node written;                // `config` as YAML, with line numbers and original spellings.
  bool bundled = false;                // The library is in rehome's own plugin directory.
  std::optional<Isolation> isolation;  // If unset, the loader chooses.
  std::optional<Digest> pin;           // The `sha256` key.
  ListedVariables variables;
};

// What serves a hook: one entry under `hooks:`, or the `seal` or `land` of an entry under `items:`. The parts
// of an entry, such as its extensions, are bindings too.
struct Binding {
  // A `list` is an observer's, and has a binding for each provider. A list of bare names is `plugins`
  // instead.
  enum class Kind { off, plugins, stub, script, list };
  Kind kind = Kind::off;
  std::vector<std::string> plugins;  // Keys of Config::plugins, or `core_provider`.
  Outcome stub_outcome = Outcome::ok;
  Value stub_result;
  Code stub_code = Code::other;
  Duration stub_delay = 0ms;
  int64_t stub_times = 0;            // For an `interim` stub: how many calls it answers.
  std::vector<std::string> command;  // A script's program and arguments.
  std::optional<Duration> timeout;   // If unset, the hook's default applies.
  Origin origin;
  bool by_group = false;      // The entry named the hook's group, not the hook.
  ListedVariables variables;  // The environment of a script.

  std::vector<Binding> members;  // Of a `list`.
  std::vector<Binding>
      interim;  // At most one: a stub that answers the first calls in place of this provider.
  // At most one: the default wiring's binding that this plugin replaces, and reaches with `next`.
  std::vector<Binding> replaced;
  // The extensions, in the order in which they are called. Each is one script or one plugin.
  std::vector<Binding> before;
  std::vector<Binding> around;
  std::vector<Binding> after;

  bool is_extended() const { return !before.empty() || !around.empty() || !after.empty(); }
  // Returns this binding, its members and its extensions.
  std::vector<const Binding*> parts() const;
};

// One entry under `items:`. `seal` reads the item on the source, and `land` installs it on the target.
struct ItemEntry {
  Binding seal;
  Binding land;
};

// The provider name for the hooks that the rehome program serves itself. See Wiring::serve.
constexpr const char* core_provider = "core";

// The time limits of a live move, from `moves.deadlines`. Each box applies the values in its own config.
struct Deadlines {
  Duration preparing = 6h;
  Duration cut = 5min;
  Duration landing = 2min;
  Duration release = 10min;  // How long a rollback waits for the target.
  Duration stall = 5s;       // How long a cut may make no progress.
  Duration outage = 10s;     // How long a stopped source waits for the store before it serves again.
};

// The `moves:` section. Its `reserve` and `silent_after` are in BoxInfo, because plugins get them too.
struct MoveSettings {
  std::vector<Mode> modes{Mode::offline, Mode::live};
  int64_t max_moves = 1;
  Duration heartbeat = 20s;
  int64_t bandwidth = 0;  // Bytes per second for rounds sent while the app serves. 0 means no limit.
  Deadlines deadlines;
  int64_t max_sleeping_moves = 16;  // Moves of sleeping instances count against this, and not `max_moves`.
};

REHOME_ENUM(LogFormat, text, json)

// The settings of an HTTP server: the console, or the agent's metrics endpoint.
struct ConsoleSettings {
  std::string address = "127.0.0.1";
  int64_t port = 7070;
  Path certificate_file;  // With `private_key_file`, it turns TLS on.
  Path private_key_file;
  Duration request_timeout = 10s;  // How long a client may take to send its whole request.
};

// Everything that a box's config file and the default wiring say.
struct Config {
  Path file;
  BoxInfo box;
  std::string written_store;   // As the file has it. `box.store` differs after `rehome store move`.
  bool has_data_store = true;  // False under `data_store: off`: nothing can move here.
  std::map<std::string, App> apps;
  MoveSettings moves;
  int64_t max_wakes = 8;  // How many sleeping instances may be starting at once.
  ConsoleSettings console;
  std::optional<ConsoleSettings> metrics;  // The agent's metrics endpoint, if it has one.
  Level log_level = Level::info;
  LogFormat log_format = LogFormat::text;
  std::set<std::string, std::less<>> traced;  // The hooks that `trace:` covers, with groups expanded.
  Path plugin_dir;
  std::map<std::string, PluginEntry> plugins;
  // The effective binding of each hook, by the hook's name. Groups are expanded, and the box's entries
  // override those of the default wiring. A hook that no entry covers is absent.
  std::map<std::string, Binding> hooks;
  std::map<std::string, ItemEntry> items;
  bool allow_unsafe_stubs = false;
};

// The locations of the files that are installed with the program.
struct Installation {
  Path plugin_dir;
  Path default_wiring;
  Path page_dir;  // The console's web page.

  // Returns the locations relative to the running program: ../lib/rehome and ../share/rehome.
  static Installation find();
};

// Messages for the operator. Each is one line: "FILE:LINE: what is wrong; what to do".
using Problems = std::vector<std::string>;

// Returns the folder whose *.yaml files add `plugins` and `apps` to the config `file`.
inline Path drop_in_folder(const Path& file) { return file.native() + ".d"; }

// Reads `file`, its drop-ins and the default wiring, and returns either the config or every problem found in
// them. It writes nothing, reads no secret and loads no plugin.
tl::expected<Config, Problems> load_config(const Path& file, const Installation& installation);

// Returns the parts of each binding under `hooks:` and then under `items:`, with their hook's name. They
// point into `config`.
std::vector<std::pair<std::string_view, const Binding*>> all_bindings(const Config& config);
// Returns true if a plugin's `library` is written as a path, and false if it is a bundled plugin's name.
bool is_library_path(std::string_view written);
// Returns the libraries in `plugin_dir` by their bundled names, or none if the directory cannot be read.
std::map<std::string, Path> bundled_libraries(const Path& plugin_dir);

// Under the default wiring, a store's URL chooses its plugin: SCHEME:// goes to the entry store-SCHEME, and
// file:// to store-dir. Returns true if `binding` is a store hook's and works that way. A store hook that the
// box wires itself gets every call, whatever the URL.
bool is_routed_by_scheme(const Config& config, std::string_view hook, const Binding& binding);

// Returns the name of the plugin entry for a store's URL, or nothing if there is no such entry. An empty URL
// means the control store.
std::optional<std::string> plugin_for_store(const Config& config, const std::string& url);

// Sets the providers of the bindings that are routed by scheme to the plugins of the box's own stores, so
// that those are checked and shown like any other. A plugin that only another region's store needs is not
// loaded until a move goes there. load_config calls this.
void bind_own_stores(Config& config);
// Returns true if `name` is a store plugin of the default wiring that no hook of this box is bound to.
bool is_spare_store_plugin(const Config& config, const std::string& name);

}  // namespace rehome
