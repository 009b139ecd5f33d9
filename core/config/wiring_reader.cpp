#include <algorithm>
#include <array>

#include "core/config/sections.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/types/report.h"

namespace rehome::config {
namespace {

constexpr std::string_view off = "off";

// A scalar becomes a number or a boolean only if JSON would read it so. 0755 and +4420 stay strings.
Value typed_scalar(const Node& node) {
  if (node.quoted) return Value::string(node.text);
  const Value parsed = parse_json(node.text).value_or(Value());
  const bool is_real = parsed.kind() == Value::Kind::real && node.text.find('.') != std::string::npos;
  const bool is_typed =
      is_real || parsed.kind() == Value::Kind::integer || parsed.kind() == Value::Kind::boolean;
  return is_typed ? parsed : Value::string(node.text);
}

// Converts YAML to a Value. A plugin does not know where the config file is, so the path in `{file: PATH}` is
// resolved here, against `directory` if that is given.
Value value_of(const Node& node, const Path& directory = {}) {
  if (node.kind == Node::Kind::null) return {};
  if (node.kind == Node::Kind::scalar) return typed_scalar(node);
  Value value = node.kind == Node::Kind::list ? Value::list() : Value::map();
  for (const Node& item : node.items) {
    if (node.kind == Node::Kind::list) {
      value.append(value_of(item, directory));
    } else if (!directory.empty() && node.items.size() == 1 && item.key == "file" && !item.text.empty()) {
      value.add(item.key, Value::string(resolve(directory, item.text)));
    } else {
      value.add(item.key, value_of(item, directory));
    }
  }
  return value;
}

Choices hooks_and_groups() {
  Choices names;
  for (const CataloguedHook& hook : catalogue()) names.insert(names.end(), {hook.name, hook.group()});
  return names;
}

// The keys of a stub in a hook's entry.
struct StubKeys {
  Setting stub, result, code, delay, times;
};

bool read_stub(const StubKeys& keys, Binding& binding) {
  binding.kind = Binding::Kind::stub;
  if (keys.result.present()) binding.stub_result = value_of(keys.result.node());
  keys.delay.read(binding.stub_delay);
  keys.times.read(binding.stub_times, 1, 1'000'000);
  keys.code.read(binding.stub_code);
  if (!keys.stub.read(binding.stub_outcome)) return false;
  if (binding.stub_outcome == Outcome::ok && keys.code.present())
    return keys.code.complain("an ok answer has no code; remove this key");
  return true;
}

void complain_of_stray_keys(const StubKeys& keys) {
  if (keys.stub.present()) return;
  if (keys.result.present()) keys.result.complain("only a stub has a result; remove this key");
  for (const Setting* key : {&keys.code, &keys.delay, &keys.times}) {
    if (key->present()) key->complain("only a stub has this key; add 'stub', or remove it");
  }
}

// Returns whether a hook's entry replaces the provider, and does not merely extend it or stub its first
// calls.
bool names_provider(const Setting& entry) {
  if (!entry.is(Node::Kind::map)) return entry.present();
  return entry.child("plugin").present() || entry.child("exec").present() ||
         (entry.child("stub").present() && !entry.child("times").present());
}

bool read_script(const Setting& exec, Binding& binding) {
  binding.kind = Binding::Kind::script;
  if (!exec.read_command(binding.command)) return false;
  // A bare name is looked up in PATH.
  std::string& program = binding.command.front();
  if (program.find('/') != std::string::npos) program = resolve(exec.directory(), program);
  return true;
}

// Returns a string, or {env: NAME} or {file: PATH} with the path resolved.
Value read_text_or_secret(const Setting& setting) {
  if (!setting.is(Node::Kind::map)) {
    std::string written;
    setting.read(written);
    return Value::string(written);
  }
  if (!is_secret_reference(setting.node())) setting.expected("text, {env: NAME} or {file: PATH}");
  return value_of(setting.node(), setting.directory());
}

ListedVariables read_listed_variables(const Setting& env, const Setting& pass_env) {
  ListedVariables listed;
  for (const Setting& entry : env.entries()) {
    check_variable_name(entry, entry.node().key);
    listed.env[entry.node().key] = read_text_or_secret(entry);
  }
  for (const Setting& item : pass_env.items()) {
    if (item.read(listed.pass_env.emplace_back())) check_variable_name(item, listed.pass_env.back());
  }
  return listed;
}

std::optional<Digest> read_pin(const Setting& pin) {
  std::string written;
  if (!pin.read(written)) return std::nullopt;
  for (char& c : written) c = c >= 'A' && c <= 'F' ? static_cast<char>(c - 'A' + 'a') : c;
  if (const Result<Digest> digest = Digest::parse(written)) return *digest;
  pin.complain("expected the 64 hexadecimal digits that sha256sum prints");
  return std::nullopt;
}

bool is_built_in(std::string_view name) {
  constexpr std::array others{"eligible", "outside-paths", "system"};
  return find_item(name) != nullptr || std::ranges::count(others, name) > 0;
}

}  // namespace

bool is_secret_reference(const Node& node) {
  if (node.kind != Node::Kind::map || node.items.size() != 1) return false;
  const Node& only = node.items.front();
  return (only.key == "env" || only.key == "file") && only.kind == Node::Kind::scalar;
}

std::set<std::string, std::less<>> read_trace(const Setting& trace) {
  bool all = false;
  std::set<std::string_view> named;
  if (trace.is(Node::Kind::scalar)) {
    trace.read(all);
  } else {
    const Choices valid = hooks_and_groups();
    for (const Setting& item : trace.items()) {
      if (const std::optional<size_t> chosen = item.choose(valid)) named.insert(valid.at(*chosen));
    }
  }
  std::set<std::string, std::less<>> traced;
  for (const CataloguedHook& hook : catalogue()) {
    if (all || named.contains(hook.name) || named.contains(hook.group())) traced.insert(hook.name);
  }
  return traced;
}

void WiringReader::read(Section& file) {
  for (const Setting& entry : file["plugins"].entries()) read_plugin(entry);
  read_hooks(file["hooks"]);
}

void WiringReader::read_plugin(const Setting& entry) {
  std::string name = entry.node().key;
  entry.accept(parse_label(name, "plugin name"), name);
  if (name == off || name == core_provider)
    entry.complain("this name has a meaning under 'hooks'; choose another");

  PluginEntry& plugin = config_.plugins[name] = {.origin = entry.origin()};
  Section section(entry);
  if (const Setting library = section.required("library"); library.read(plugin.library)) {
    const std::string& written = library.node().text;
    if (!is_library_path(written)) plugin.library = resolve(plugin_dir_, written + ".so");
  }
  plugin.bundled = plugin.library.parent_path() == plugin_dir_;
  if (const Setting given = section["config"]; given.present()) {
    plugin.config = value_of(given.node(), given.directory());
    plugin.written = given.node();
  }
  if (Isolation isolation{}; section["isolation"].read(isolation)) plugin.isolation = isolation;
  plugin.pin = read_pin(section["sha256"]);
  const Setting env = section["env"];
  plugin.variables = read_listed_variables(env, section["pass_env"]);
}

bool WiringReader::read_plugin_name(const Setting& setting, std::string& out) {
  if (!setting.read(out)) return false;
  if (config_.plugins.contains(out)) return true;
  const std::map<std::string, Path> bundled = bundled_libraries(plugin_dir_);
  if (bundled.contains(out)) {
    config_.plugins[out] = {.library = bundled.at(out), .origin = setting.origin(), .bundled = true};
    return true;
  }
  std::set<std::string_view> valid;
  for (const auto& [name, library] : bundled) valid.insert(name);
  for (const auto& [name, plugin] : config_.plugins) valid.insert(name);
  return setting.complain(text("unknown plugin {}, neither bundled nor under 'plugins'; {}", shown(out),
                               suggest(out, {valid.begin(), valid.end()})));
}

void WiringReader::read_hooks(const Setting& hooks) {
  const Choices valid = hooks_and_groups();
  std::vector<std::pair<Setting, Binding>> entries;
  for (const Setting& entry : hooks.entries()) {
    const std::string& name = entry.node().key;
    if (std::count(valid.begin(), valid.end(), name) == 0)
      entry.complain("unknown hook; " + suggest(name, valid));
    if (std::optional<Binding> binding = read_binding(entry))
      entries.emplace_back(entry, std::move(*binding));
  }
  // A hook's own entry is laid over its group's, wherever the two are in the file.
  std::ranges::stable_partition(
      entries, [](const auto& each) { return each.first.node().key.find('.') == std::string::npos; });
  for (const auto& [entry, binding] : entries) apply_entry(hooks, entry, binding);
}

void WiringReader::apply_entry(const Setting& hooks, const Setting& entry, Binding binding) {
  const std::string& name = entry.node().key;
  for (const CataloguedHook& hook : catalogue()) {
    binding.by_group = hook.name != name;
    if (binding.by_group && hook.group() != name) continue;
    if (entry.is(Node::Kind::list) && !hook.is(trait::observer)) {
      entry.complain(text("{} takes one provider, not a list", hook.name));
      return;
    }
    Binding laid = binding;
    if (binding.by_group && hook.is(trait::by_name)) {
      if (binding.kind != Binding::Kind::plugins) continue;
      laid.before = laid.around = laid.after = laid.interim = {};
    }
    // The group's provider need not suit a hook that names its own.
    if (binding.by_group && names_provider(hooks.child(hook.name))) {
      laid = {.origin = binding.origin,
              .by_group = true,
              .before = laid.before,
              .around = laid.around,
              .after = laid.after};
      if (!laid.is_extended()) continue;
    }
    const auto earlier = config_.hooks.find(hook.name);
    Result<Binding> whole =
        lay_over(config_, hook, earlier != config_.hooks.end() ? earlier->second : Binding(), laid);
    if (!whole) {
      entry.complain(whole.error().reason);
      return;
    }
    config_.hooks[hook.name] = std::move(*whole);
  }
}

std::optional<Binding> WiringReader::read_binding(const Setting& entry) {
  Binding binding{.origin = entry.origin()};
  bool good = true;
  if (entry.is(Node::Kind::null)) {
    good = entry.expected("a plugin's name, off, {stub: ...} or {exec: [...]}");
  } else if (entry.is(Node::Kind::map)) {
    good = read_binding_map(entry, binding);
  } else if (entry.is(Node::Kind::list)) {
    good = read_list(entry, binding);
  } else if (entry.node().text != off) {
    good = read_providers({entry}, binding);
  }
  return good ? std::optional(std::move(binding)) : std::nullopt;
}

// Reads one item of a list of observers or of extensions.
std::optional<Binding> WiringReader::read_part(const Setting& item) {
  if (item.is(Node::Kind::list) || item.node().text == off) {
    item.expected("a plugin's name, {plugin: NAME} or {exec: [...]}");
    return std::nullopt;
  }
  std::optional<Binding> part = read_binding(item);
  if (!part || (part->kind != Binding::Kind::off && !part->is_extended())) return part;
  item.complain("an item of a list names one provider, and has no 'before', 'around' or 'after' of its own");
  return std::nullopt;
}

bool WiringReader::read_list(const Setting& entry, Binding& binding) {
  const std::vector<Setting> items = entry.items();
  if (std::ranges::none_of(items, [](const Setting& item) { return item.is(Node::Kind::map); }))
    return read_providers(items, binding);
  binding.kind = Binding::Kind::list;
  std::set<std::vector<std::string>> listed;
  for (const Setting& item : items) {
    std::optional<Binding> member = read_part(item);
    if (!member) continue;
    if (!member->plugins.empty() && !listed.insert(member->plugins).second) {
      item.complain(text("{} is listed twice; keep one", shown(member->plugins.front())));
    } else {
      binding.members.push_back(std::move(*member));
    }
  }
  return binding.members.size() == items.size();
}

bool WiringReader::read_extensions(const Setting& list, bool takes_scripts,
                                   std::vector<Binding>& extensions) {
  const std::vector<Setting> items = list.items();
  for (const Setting& item : items) {
    std::optional<Binding> part = read_part(item);
    if (!part) continue;
    if (part->kind == Binding::Kind::stub || !part->interim.empty() || item.node().text == core_provider) {
      item.complain("an extension is a plugin or a script");
    } else if (part->kind == Binding::Kind::script && !takes_scripts) {
      item.complain("only a plugin can call the next provider; put the script under 'before' or 'after'");
    } else {
      extensions.push_back(std::move(*part));
    }
  }
  return extensions.size() == items.size() && (!list.present() || list.is(Node::Kind::list));
}

bool WiringReader::read_providers(const std::vector<Setting>& names, Binding& binding) {
  bool good = true;
  for (const Setting& setting : names) {
    std::string name = setting.node().text;
    if (name != core_provider && !read_plugin_name(setting, name)) {
      good = false;
    } else if (std::count(binding.plugins.begin(), binding.plugins.end(), name) > 0) {
      good = setting.complain(text("{} is listed twice; keep one", shown(name)));
    }
    binding.kind = Binding::Kind::plugins;
    binding.plugins.push_back(std::move(name));
  }
  return good;
}

bool WiringReader::read_binding_map(const Setting& entry, Binding& binding) {
  Section section(entry);
  const StubKeys keys{section["stub"], section["result"], section["code"], section["delay"],
                      section["times"]};
  const Setting exec = section["exec"];
  const Setting plugin = section["plugin"];
  const Setting timeout = section["timeout"];
  const Setting env = section["env"];
  const Setting pass_env = section["pass_env"];
  binding.variables = read_listed_variables(env, pass_env);
  for (const Setting* listing : {&env, &pass_env}) {
    if (listing->present() && !exec.present())
      listing->complain("only a script has this key here; a plugin's goes in its entry under 'plugins'");
  }
  if (Duration limit{}; timeout.read(limit)) binding.timeout = limit;
  const std::array extended{read_extensions(section["before"], true, binding.before),
                            read_extensions(section["around"], false, binding.around),
                            read_extensions(section["after"], true, binding.after)};
  if (std::ranges::count(extended, false) > 0) return false;

  const bool is_interim = keys.stub.present() && keys.times.present();
  const bool is_stub = keys.stub.present() && !is_interim;
  if (is_stub && timeout.present() && !keys.delay.present())
    timeout.complain("a stub answers at once; remove this key");
  complain_of_stray_keys(keys);
  const auto given = std::ranges::count(std::array{is_stub, exec.present(), plugin.present()}, true);
  if (given > 1 || (given == 0 && !is_interim && !binding.is_extended()))
    return entry.complain("it needs exactly one of 'stub', 'exec' and 'plugin'");
  if (is_interim && !read_stub(keys, binding.interim.emplace_back(Binding{.origin = entry.origin()})))
    return false;
  if (is_stub) return read_stub(keys, binding);
  if (exec.present()) return read_script(exec, binding);
  return !plugin.present() || read_providers({plugin}, binding);
}

Binding WiringReader::read_item_binding(const Setting& setting, const HookInfo& hook) {
  if (!setting.present()) return {};
  if (setting.is(Node::Kind::list) || setting.node().text == "off" || setting.node().text == core_provider) {
    setting.complain("give one plugin's name, {exec: [...]} or {stub: ...}");
    return {};
  }
  Binding binding = read_binding(setting).value_or(Binding());
  if (!binding.interim.empty()) {
    setting.complain("a stub for an item takes no 'times'");
  } else if (binding.is_extended() && binding.kind == Binding::Kind::off) {
    setting.complain("an item has no provider to keep; add 'plugin' or 'exec'");
  }
  if (const auto why = stub_result_problem(hook, binding)) setting.complain(*why);
  return binding;
}

void WiringReader::read_items(const Setting& items) {
  for (const Setting& entry : items.entries()) {
    std::string name = entry.node().key;
    entry.accept(parse_label(name, "item name"), name);
    if (is_built_in(name)) entry.complain("the manifest has an item of this name already; choose another");
    Section section(entry);
    const Setting seal = section.required("seal");
    const ItemEntry& item =
        config_.items[name] = {read_item_binding(seal, hooks::item_seal),
                               read_item_binding(section.required("land"), hooks::item_land)};
    if (is_ok_stub(item.seal) && !is_ok_stub(item.land) && !config_.allow_unsafe_stubs) {
      seal.complain(
          "a stub that succeeds here has the target overwrite its item with the stub's data; stub 'land' "
          "too, or set 'allow_unsafe_stubs: true'");
    }

    const Setting apps = section["apps"];
    Choices known;
    for (auto& [app_name, app] : config_.apps) {
      known.push_back(app_name);
      if (!apps.present()) app.items.push_back(name);
    }
    for (const Setting& each : apps.items()) {
      const std::optional<size_t> chosen = each.choose(known);
      if (chosen) config_.apps.at(std::string(known.at(*chosen))).items.push_back(name);
    }
  }
}

}  // namespace rehome::config
