#include "core/host/outline.h"

#include "core/host/extended_call.h"
#include "sdk/cpp/hooks/catalogue.h"

namespace rehome {
namespace {

using Takes = std::function<bool(const Binding& extension)>;

std::string provider_text(const Binding& binding) {
  std::vector<std::string> names = binding.plugins;
  for (const Binding& member : binding.members) names.push_back(provider_text(member));
  if (binding.kind == Binding::Kind::off) names = {"off"};
  if (binding.kind == Binding::Kind::stub) names = {text("stub: {}", binding.stub_outcome)};
  if (binding.kind == Binding::Kind::script) names = {text("exec: {}", binding.command.front())};
  if (binding.interim.empty()) return join(names);
  const Binding& stub = binding.interim.front();
  return text("{} for {} calls, then {}", provider_text(stub), stub.stub_times, join(names));
}

HookWiring wiring_in(
    const Binding& binding, const Takes& takes = [](const Binding&) { return true; }) {
  const auto names = [&](const std::vector<Binding>& extensions) {
    std::vector<std::string> taken;
    for (const Binding& extension : extensions) {
      if (takes(extension)) taken.push_back(provider_text(extension));
    }
    return taken;
  };
  return {provider_text(binding), names(binding.before), names(binding.around), names(binding.after)};
}

template <class... Settings>
Value list_of(const Settings&... settings) {
  Value list = Value::list();
  (list.append(encode(settings)), ...);
  return list;
}

// Leaves out where the binding was written, which an edit elsewhere in the file changes.
Value settings_of(const Binding& binding) {
  Value settings = list_of(binding.stub_result, binding.stub_code, binding.stub_delay, binding.command,
                           binding.timeout, binding.variables.env, binding.variables.pass_env);
  for (const auto* parts :
       {&binding.members, &binding.interim, &binding.before, &binding.around, &binding.after}) {
    for (const Binding& part : *parts) settings.append(settings_of(part));
  }
  return settings;
}

OutlinePart part_with(std::string shown, const Value& settings) {
  return {std::move(shown), sha256(to_json(settings))};
}

OutlinePart part_for(const Binding& binding) {
  return part_with(describe(wiring_in(binding)), settings_of(binding));
}

std::string difference(const std::string& name, const OutlinePart& before, const OutlinePart& after) {
  if (before.shown != after.shown) return text("{}: {} (was {})", name, after.shown, before.shown);
  return before.digest != after.digest ? text("{}: changed", name) : "";
}

}  // namespace

HookWiring wiring_of(const Wiring& wiring, std::string_view hook) {
  if (!wiring.is_wired(hook)) return {"off"};
  return wiring_in(*wiring.binding(hook),
                   [&](const Binding& extension) { return extends(wiring, extension, hook); });
}

std::map<std::string, HookWiring> wiring_of_all(const Wiring& wiring) {
  std::map<std::string, HookWiring> all;
  for (const CataloguedHook& hook : catalogue()) {
    if (wiring.is_wired(hook.name)) all[hook.name] = wiring_of(wiring, hook.name);
  }
  for (const auto& [name, item] : wiring.config().items) {
    all["item.seal " + name] = wiring_in(item.seal);
    all["item.land " + name] = wiring_in(item.land);
  }
  return all;
}

std::string describe(const HookWiring& wired) {
  std::string line = wired.provider;
  for (const auto& [place, names] :
       {std::pair{"before", &wired.before}, {"around", &wired.around}, {"after", &wired.after}}) {
    if (!names->empty()) line += text("; {}: {}", place, join(*names));
  }
  return line;
}

Outline outline_of(const Config& config) {
  Outline outline;
  for (const CataloguedHook& hook : catalogue()) {
    const auto found = config.hooks.find(hook.name);
    outline[text("hook {}", hook.name)] = part_for(found != config.hooks.end() ? found->second : Binding());
  }
  for (const auto& [name, item] : config.items)
    outline["item " + name] = part_with(text("{}; {}", provider_text(item.seal), provider_text(item.land)),
                                        list_of(settings_of(item.seal), settings_of(item.land)));
  for (const auto& [name, plugin] : config.plugins) {
    outline["plugin " + name] =
        part_with(plugin.library, list_of(plugin.config, plugin.isolation, plugin.pin, plugin.variables.env,
                                          plugin.variables.pass_env));
  }
  for (const auto& [name, app] : config.apps) outline["app " + name] = part_with("", encode(app));
  const MoveSettings& moves = config.moves;
  const Deadlines& limits = moves.deadlines;
  outline["moves"] =
      part_with("", list_of(moves.modes, moves.max_moves, moves.max_sleeping_moves, moves.heartbeat,
                            moves.bandwidth, config.box.reserve_bytes, limits.preparing, limits.cut,
                            limits.landing, limits.release, limits.stall, limits.outage));
  BoxInfo box = config.box;
  box.reserve_bytes = 0;
  outline["box"] = part_with("", list_of(box, config.has_data_store));
  outline["log_level"] = part_with(std::string(name_of(config.log_level)), {});
  outline["log_format"] = part_with(std::string(name_of(config.log_format)), {});
  outline["trace"] = part_with("", encode(std::vector(config.traced.begin(), config.traced.end())));
  return outline;
}

std::vector<std::string> differences(const Outline& before, const Outline& after) {
  std::vector<std::string> lines;
  for (const auto& [name, part] : after) {
    const auto old = before.find(name);
    std::string line = old == before.end() ? text("{}: added", name) : difference(name, old->second, part);
    if (!line.empty()) lines.push_back(std::move(line));
  }
  for (const auto& [name, part] : before) {
    if (!after.contains(name)) lines.push_back(text("{}: removed", name));
  }
  return lines;
}

}  // namespace rehome
