#include "core/agent/plugin_services.h"

#include <algorithm>
#include <cstdlib>

#include "core/agent/waker.h"
#include "core/host/arming.h"
#include "sdk/internal/box/disk.h"

namespace rehome {
namespace {

// Stands for a service as the caller of other hooks, so that the rules for plugins apply to it.
constexpr HookInfo service_caller{"service", 0, ""};
constexpr Duration time_to_stop = 5s;

Status end_other_daemons(const Disk& disk, const std::set<std::shared_ptr<Plugin>>& kept) {
  for (const std::string& name : TRY(list_directory(disk.daemons()))) {
    if (std::ranges::none_of(kept, [&](const auto& plugin) { return plugin->name() == name; }))
      TRY(remove_durably(disk.daemons() / name));
  }
  return {};
}

}  // namespace

PluginServices::~PluginServices() {
  const Lock lock(mutex_);
  if (!stop_all_but({}).empty()) std::_Exit(EXIT_FAILURE);
}

Problems PluginServices::stop_all_but(const std::set<std::shared_ptr<Plugin>>& kept) {
  // One that has ignored an earlier request is not waited for again.
  bool has_asked = false;
  for (Service& service : running_) {
    if (!kept.contains(service.plugin) && service.stop.request_stop()) has_asked = true;
  }
  const Deadline deadline(has_asked ? time_to_stop : 0ms);
  running_.remove_if([&](const Service& service) {
    return service.stop.stop_requested() &&
           service.run.wait_for(deadline.left()) == std::future_status::ready;
  });
  Problems warnings;
  for (const Service& service : running_) {
    if (!service.stop.stop_requested()) continue;
    warnings.push_back(
        text("the service of plugin {} does not stop, and runs until the agent ends; run `rehome plugin "
             "verify` on it",
             service.plugin->name()));
    wiring_.current()->log().write(Level::error, warnings.back());
  }
  return warnings;
}

Problems PluginServices::follow_wiring() {
  const Lock lock(mutex_);
  const std::shared_ptr<Wiring> wiring = wiring_.current();
  std::set<std::shared_ptr<Plugin>> wanted;
  for (const std::string& name : plugins_in_use(wiring->config())) {
    if (wiring->plugin(name).has_service()) wanted.insert(wiring->shared_plugin(name));
  }
  Problems warnings = stop_all_but(wanted);
  if (const Status ended = end_other_daemons(Disk(wiring->config().box.data_dir), wanted); !ended)
    wiring->log().write(Level::warning, ended.error().str());
  for (const std::shared_ptr<Plugin>& plugin : wanted) {
    if (std::ranges::count(running_, plugin, &Service::plugin) > 0) continue;
    Service& service = running_.emplace_back(Service{plugin});
    service.run =
        std::async(std::launch::async, [this, &service] { run(*service.plugin, service.stop.get_token()); });
  }
  return warnings;
}

void PluginServices::run(Plugin& plugin, const std::stop_token& stop) const {
  // Each request takes the wiring that is in force then, so a service keeps no old one alive.
  const HostServices services{
      .time_left = [&] { return stop.stop_requested() ? 0ms : Task::no_deadline; },
      .log = [&](Level level, std::string_view line) { wiring_.current()->log().write(level, line); },
      .is_wired = [&](std::string_view hook) { return wiring_.current()->is_wired(hook); },
      .invoke =
          [&](std::string_view hook, const Value& args, const Streams& streams, Duration timeout) {
            ScopedTask scoped(wiring_, stop);
            Task caller(scoped.task(), service_caller, timeout);
            return caller.wiring().dispatch(caller, hook, args, streams);
          }};
  Waker never;
  for (Backoff backoff(250ms, 30s); !stop.stop_requested(); never.sleep(stop, backoff.next())) {
    const Stopwatch clock;
    const Status ended = plugin.serve(services);
    if (ended || stop.stop_requested()) return;
    if (clock.elapsed() > 1min) backoff.reset();
    services.log(Level::warning,
                 text("the service of plugin {} will be run again: {}", plugin.name(), ended.error()));
  }
}

}  // namespace rehome
