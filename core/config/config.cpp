#include "core/config/config.h"

#include <algorithm>
#include <list>

#include "core/config/sections.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/internal/box/disk.h"

namespace rehome {
namespace config {
namespace {

// Returns the path in file:///PATH, file://localhost/PATH, file://./PATH or file:PATH. Returns nothing for
// file://WORD/PATH, which is as likely to be missing a slash as to be a relative path.
std::optional<std::string_view> path_in_file_url(std::string_view url) {
  if (!url.starts_with(file_scheme)) return url.substr(url.find(':') + 1);
  url.remove_prefix(file_scheme.size());
  if (url.starts_with("localhost/")) return url.substr(url.find('/'));
  if (url.starts_with('/') || url.starts_with('.')) return url;
  return std::nullopt;
}

// A store's URL may hold credentials, so no problem quotes it.
void read_store(const Setting& setting, std::string& url) {
  std::string written;
  if (!setting.read(written)) return;
  Path directory;
  if (written.starts_with("file:")) {
    const std::string_view path = path_in_file_url(written).value_or("");
    if (!path.empty()) directory = resolve(setting.directory(), path);
    if (path.empty()) setting.complain("write file:///PATH with three slashes, or ./PATH beside this file");
  } else if (written.find("://") != std::string::npos) {
    url = written;
  } else if (written.substr(0, written.find('/')).find(':') != std::string::npos) {
    setting.complain("expected a path, or a URL such as file:///srv/rehome");
  } else {
    setting.read(directory);
  }
  if (!directory.empty()) url = std::string(file_scheme) + directory.native();
}

void read_box(Section& top, Config& config) {
  BoxInfo& box = config.box;
  top.required("box").read(box.name);
  box.region = Region::parse("home").value();
  top["region"].read(box.region);
  top.required("data_dir").read(box.data_dir);
  top.required("key_file").read(box.key_file);
  const Setting store = top.required("store");
  const Setting data_store = top["data_store"];
  const auto is_off = [](const Setting& setting) {
    return setting.present() && setting.node().text == "off";
  };
  if (is_off(store)) store.complain("only data_store can be off; give a URL such as file:///srv/rehome");
  read_store(store, box.store);
  config.has_data_store = !is_off(data_store);
  if (config.has_data_store) read_store(data_store, box.data_store);
  config.written_store = box.store;
  // A user who may not read the redirect goes to the old store, which then says that it has moved.
  const auto redirect =
      load_document<StoreRedirect>(Disk(box.data_dir).store_redirect()).value_or(std::nullopt);
  if (redirect && redirect->from == box.store) box.store = redirect->to;
  if (box.data_store == box.store || box.data_store == config.written_store) box.data_store.clear();
}

void read_deadlines(const Setting& setting, Deadlines& deadlines) {
  Section section(setting);
  section["preparing"].read(deadlines.preparing);
  section["cut"].read(deadlines.cut);
  section["landing"].read(deadlines.landing);
  section["release"].read(deadlines.release);
  section["stall"].read(deadlines.stall);
  section["outage"].read(deadlines.outage);
}

void read_moves(const Setting& setting, Config& config) {
  // One late heartbeat must not make a box silent.
  constexpr int heartbeats_to_silence = 3;
  Section section(setting);
  section["modes"].read(config.moves.modes);
  section["max_moves"].read(config.moves.max_moves, 1, 1000);
  section["max_sleeping_moves"].read(config.moves.max_sleeping_moves, 1, 1000);
  section["reserve"].read_size(config.box.reserve_bytes);
  section["bandwidth"].read_rate(config.moves.bandwidth);
  read_deadlines(section["deadlines"], config.moves.deadlines);
  const Setting heartbeat = section["heartbeat"];
  const Setting silent_after = section["silent_after"];
  const bool heartbeat_known = heartbeat.read(config.moves.heartbeat) || !heartbeat.present();
  const bool silence_known = silent_after.read(config.box.silent_after) || !silent_after.present();
  if (heartbeat_known && silence_known &&
      config.box.silent_after < config.moves.heartbeat * heartbeats_to_silence) {
    (silent_after.present() ? silent_after : heartbeat)
        .complain(text("silent_after ({}) must be at least {} times heartbeat ({})",
                       format_duration(config.box.silent_after), heartbeats_to_silence,
                       format_duration(config.moves.heartbeat)));
  }
}

void read_listen(const Setting& setting, ConsoleSettings& console) {
  std::string written;
  if (!setting.read(written)) return;
  const size_t colon = written.rfind(':');
  const std::string host = written.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  console.address = bracketed ? host.substr(1, host.size() - 2) : host;
  console.port = colon == std::string::npos ? -1 : whole_number(written.substr(colon + 1)).value_or(-1);
  if (console.address.empty() ||
      console.address.find_first_of(bracketed ? "[]/ " : "[]/ :") != std::string::npos || console.port < 0 ||
      console.port > UINT16_MAX) {
    setting.complain(
        text(R"({} is not HOST:PORT, such as "127.0.0.1:7070" or "[::1]:7070")", shown(written)));
  }
}

void read_console(const Setting& setting, ConsoleSettings& console) {
  Section section(setting);
  read_listen(section["listen"], console);
  section["request_timeout"].read(console.request_timeout);
  Section tls(section["tls"]);
  tls.required("certificate_file").read(console.certificate_file);
  tls.required("key_file").read(console.private_key_file);
}

void read_metrics(const Setting& setting, Config& config) {
  if (!setting.present()) return;
  Section section(setting);
  read_listen(section.required("listen"), config.metrics.emplace());
}

Config read_config(const Setting& box_file, const std::vector<Setting>& drop_ins,
                   const Setting& default_wiring, const Path& plugin_dir) {
  Config config{.file = box_file.origin().file, .plugin_dir = plugin_dir};
  Section top(box_file, "x-");
  read_box(top, config);
  top["log_level"].read(config.log_level);
  top["log_format"].read(config.log_format);
  config.traced = read_trace(top["trace"]);
  read_moves(top["moves"], config);
  top["max_wakes"].read(config.max_wakes, 1, 1000);
  read_console(top["console"], config.console);
  read_metrics(top["metrics"], config);

  top["allow_unsafe_stubs"].read(config.allow_unsafe_stubs);
  WiringReader wiring(config, plugin_dir);
  Section defaults(default_wiring);
  wiring.read(defaults);
  std::vector<Setting> apps;
  for (const Setting& file : drop_ins) {
    Section section(file, "x-");
    for (const Setting& entry : section["plugins"].entries()) wiring.read_plugin(entry);
    std::ranges::copy(section["apps"].entries(), std::back_inserter(apps));
  }
  wiring.read(top);
  bind_own_stores(config);

  std::ranges::copy(top["apps"].entries(), std::back_inserter(apps));
  for (const Setting& entry : apps) {
    if (config.apps.contains(entry.node().key))
      entry.complain("another file declares this app too; keep one");
    config.apps[entry.node().key] = read_app(entry, config, wiring);
  }
  wiring.read_items(top["items"]);
  return config;
}

}  // namespace
}  // namespace config

Installation Installation::find() {
  std::error_code no_proc;
  const Path prefix = std::filesystem::read_symlink("/proc/self/exe", no_proc).parent_path().parent_path();
  return {prefix / "lib/rehome", prefix / "share/rehome/wiring.yaml", prefix / "share/rehome/page"};
}

tl::expected<Config, Problems> load_config(const Path& file, const Installation& installation) {
  config::Source box{config::absolute_path(file)};
  config::Source defaults{config::absolute_path(installation.default_wiring)};
  const std::optional<config::Node> box_root = parse_yaml(box);
  const config::Node default_root = parse_yaml(defaults).value_or(config::Node());
  std::list<config::Source> drop_in_sources;
  std::list<config::Node> drop_in_roots;
  std::vector<config::Setting> drop_ins;
  const Path folder = drop_in_folder(box.file);
  for (const std::string& name : list_directory(folder).value_or(std::vector<std::string>())) {
    if (!name.ends_with(".yaml") || name.starts_with('.')) continue;
    config::Source& source = drop_in_sources.emplace_back(config::Source{folder / name});
    if (std::optional<config::Node> root = parse_yaml(source))
      drop_ins.emplace_back(source, drop_in_roots.emplace_back(std::move(*root)));
  }
  Config loaded;
  if (box_root) {
    loaded = config::read_config({box, *box_root}, drop_ins, {defaults, default_root},
                                 config::absolute_path(installation.plugin_dir));
  }

  Problems problems;
  std::vector<const config::Source*> sources{&defaults, &box};
  for (const config::Source& source : drop_in_sources) sources.push_back(&source);
  for (const config::Source* source : sources) {
    for (const auto& [line, what] : source->problems) {
      problems.push_back(text("{}: {}", Origin{source->file, line}, what));
    }
  }
  if (!problems.empty()) return tl::make_unexpected(std::move(problems));
  return loaded;
}

std::vector<const Binding*> Binding::parts() const {
  std::vector<const Binding*> all{this};
  for (const std::vector<Binding>* list : {&members, &before, &around, &after}) {
    for (const Binding& part : *list) all.push_back(&part);
  }
  return all;
}

std::vector<std::pair<std::string_view, const Binding*>> all_bindings(const Config& config) {
  std::vector<std::pair<std::string_view, const Binding*>> all;
  all.reserve(config.hooks.size() + 2 * config.items.size());
  for (const auto& [hook, binding] : config.hooks) {
    for (const Binding* part : binding.parts()) all.emplace_back(hook, part);
  }
  for (const auto& [name, item] : config.items) {
    for (const Binding* part : item.seal.parts()) all.emplace_back(hooks::item_seal.name, part);
    for (const Binding* part : item.land.parts()) all.emplace_back(hooks::item_land.name, part);
  }
  return all;
}

bool is_library_path(std::string_view written) {
  return written.find('/') != std::string_view::npos || written.ends_with(".so");
}

std::map<std::string, Path> bundled_libraries(const Path& plugin_dir) {
  std::map<std::string, Path> libraries;
  for (const Path file : list_directory(plugin_dir).value_or(std::vector<std::string>())) {
    if (file.extension() == ".so") libraries[file.stem()] = plugin_dir / file;
  }
  return libraries;
}

bool is_routed_by_scheme(const Config& config, std::string_view hook, const Binding& binding) {
  return hook.starts_with("store.") && !binding.plugins.empty() && binding.origin.file != config.file;
}

std::optional<std::string> plugin_for_store(const Config& config, const std::string& url) {
  const std::string_view scheme = split(url.empty() ? config.box.store : url, ':').front();
  const std::string name = text("store-{}", scheme == "file" ? "dir" : scheme);
  return config.plugins.contains(name) ? std::optional(name) : std::nullopt;
}

void bind_own_stores(Config& config) {
  for (auto& [hook, binding] : config.hooks) {
    if (!is_routed_by_scheme(config, hook, binding)) continue;
    const std::string control = plugin_for_store(config, config.box.store).value_or(binding.plugins.front());
    const std::string data = plugin_for_store(config, config.box.data_store).value_or(control);
    binding.plugins = control == data ? std::vector{control} : std::vector{control, data};
  }
}

bool is_spare_store_plugin(const Config& config, const std::string& name) {
  const auto names_it = [&](const auto& hook) { return std::ranges::count(hook.second.plugins, name) > 0; };
  return name.starts_with("store-") && config.plugins.at(name).origin.file != config.file &&
         std::ranges::none_of(config.hooks, names_it);
}

}  // namespace rehome
