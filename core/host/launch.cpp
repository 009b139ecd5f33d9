#include "core/host/launch.h"

namespace rehome {
namespace {

constexpr Duration start_timeout = 30s;
constexpr const char* unloadable = "cannot be loaded";
constexpr const char* unstartable = "failed to start";

class Launcher {
 public:
  Launcher(const LaunchPlan& plan, const Services& services, PluginLaunch& launch)
      : plan_(plan), services_(services), launch_(launch) {}

  Status run() {
    // Only trouble in a helper may pass by itself.
    launch_.is_final = true;
    launch_.mismatches = plan_.config.unresolved;
    launch_.library = TRY(step(unloadable, Library::open(plan_.entry)));
    if (!plan_.may_isolate()) return start_here();

    const Variables environment = TRY(step(unstartable, plan_.environment));
    launch_.is_final = false;
    auto isolated =
        std::make_unique<Isolated>(plan_.name, plan_.plugin_dir, environment, launch_.library, plan_.log);
    launch_.description = TRY(step(unloadable, isolated->load(services_)));
    const std::optional<std::string> objection = objection_to_isolating(*launch_.description);
    launch_.isolates = !objection && (plan_.entry.isolation || !provides_a_seam(*launch_.description));
    if (launch_.isolates) return start_in(std::move(isolated));

    launch_.is_final = true;
    isolated.reset();
    if (!plan_.entry.isolation) return start_here();
    return unusable("cannot be isolated", text("{}; write 'isolation: none'", *objection));
  }

 private:
  Status start_here() {
    if (const ListedVariables& listed = plan_.entry.variables;
        !listed.env.empty() || !listed.pass_env.empty()) {
      return unusable(
          "has no environment of its own",
          "it runs in rehome's process; remove 'env' and 'pass_env', or write 'isolation: process'");
    }
    const rehome_plugin* plugin = TRY(step(unloadable, Library::load(launch_.library)));
    launch_.description = TRY(step(unloadable, describe(plugin)));
    const Value setup = TRY(setup_with(fit_config(plan_.config, launch_.description->schema)));
    launch_.resident = TRY(step(unstartable, Resident::start(*plugin, services_, setup)));
    return {};
  }

  Status start_in(std::unique_ptr<Isolated> isolated) {
    const Value setup = TRY(setup_with(isolated->fit(services_, plan_.config)));
    TRY(step(unstartable, isolated->start(services_, setup)));
    launch_.isolated = std::move(isolated);
    launch_.is_final = true;
    return {};
  }

  Result<Value> setup_with(Result<FittedConfig> tried) {
    const FittedConfig fitted = TRY(step(unloadable, std::move(tried)));
    if (fitted.mismatches.empty()) return encode(Setup{plan_.name, fitted.config, plan_.box});
    launch_.is_final = true;
    launch_.mismatches = fitted.mismatches;
    Failure refused =
        unusable("has a bad config", join(config_problems(plan_.name, plan_.entry, fitted.mismatches), "; "));
    refused.value().code = Code::invalid;
    return refused;
  }

  template <class T>
  Result<T> step(const char* what, Result<T> result) const {
    if (!result) return unusable(what, result.error().str());
    return result;
  }

  Failure unusable(std::string_view what, std::string cause) const {
    return caused_by(failure(Code::unavailable, "plugin {} ({}) {}", plan_.name, plan_.entry.library, what),
                     std::move(cause));
  }

  const LaunchPlan& plan_;
  const Services& services_;
  PluginLaunch& launch_;
};

}  // namespace

PluginLaunch launch_plugin(const LaunchPlan& plan, const std::stop_token& stop) {
  const Deadline deadline(start_timeout);
  const Services services{.time_left = [&] { return stop.stop_requested() ? 0ms : deadline.left(); },
                          .log = [&](Level level, std::string_view line) { plan.log->write(level, line); },
                          .is_wired = [&](std::string_view hook) { return plan.wired.contains(hook); }};
  PluginLaunch launch;
  launch.outcome = Launcher(plan, services, launch).run();
  if (!launch.outcome) launch.outcome = Failure(plan.secrets->redact(launch.outcome.error()));
  return launch;
}

}  // namespace rehome
