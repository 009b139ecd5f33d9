#include "core/agent/plugin_services.h"

#include <set>

#include "core/agent/waker.h"
#include "core/host/arming.h"

namespace rehome {
namespace {

// Stands for a service as the caller of other hooks, so that the rules for plugins apply to it.
constexpr HookInfo service_caller{"service", 0, ""};

}  // namespace

void PluginServices::follow_wiring() {
  const Lock lock(mutex_);
  const std::shared_ptr<Wiring> wiring = wiring_.current();
  std::set<std::shared_ptr<Plugin>> wanted;
  for (const std::string& name : plugins_in_use(wiring->config())) {
    if (wiring->plugin(name).has_service()) wanted.insert(wiring->shared_plugin(name));
  }
  for (auto& [plugin, thread] : running_) {
    if (!wanted.contains(plugin)) thread.request_stop();
  }
  std::erase_if(running_, [&](const auto& entry) { return !wanted.contains(entry.first); });
  for (const std::shared_ptr<Plugin>& plugin : wanted) {
    if (running_.contains(plugin)) continue;
    running_[plugin] =
        std::jthread([this, &served = *plugin](const std::stop_token& stop) { run(served, stop); });
  }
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
