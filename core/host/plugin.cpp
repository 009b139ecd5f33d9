#include "core/host/plugin.h"

#include <condition_variable>
#include <csignal>
#include <stop_token>
#include <thread>
#include <unordered_map>

#include "core/host/plugin_config.h"
#include "core/host/running_plugin.h"
#include "core/host/wiring.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome {

// Everything that a launch needs. It holds copies, so that the plugin can outlive its wiring.
struct LaunchPlan {
  std::string name;
  PluginEntry entry;
  ResolvedConfig config;
  Result<Variables> environment;  // For the helper process.
  BoxInfo box;
  Path plugin_dir;
  std::set<std::string, std::less<>> wired;  // The hooks that the config does not turn off.
  std::shared_ptr<Log> log;
  std::shared_ptr<const Secrets> secrets;

  // If true, only a helper may load the library until its hooks are known.
  bool may_isolate() const {
    return entry.isolation ? entry.isolation == Isolation::process : !entry.bundled;
  }
};

// The result of one attempt to load and start a plugin.
struct PluginLaunch {
  Status outcome;
  std::vector<Mismatch> mismatches;  // What is wrong with the plugin's config.
  std::shared_ptr<Library> library;
  std::optional<Description> description;
  bool isolates = false;
  // True if no other attempt should be made: the plugin runs, or it would fail again, or it has had its one
  // start in this process.
  bool is_final = false;
  // After a successful launch, exactly one of these is set.
  std::unique_ptr<InProcessPlugin> in_process;
  std::unique_ptr<IsolatedPlugin> isolated;
};

namespace {

constexpr Duration start_timeout = 30s;
constexpr const char* unloadable = "cannot be loaded";
constexpr const char* unstartable = "failed to start";

// Makes one attempt: opens the library, decides where it runs, checks its config and starts it.
class Launcher {
 public:
  Launcher(const LaunchPlan& plan, const HostServices& services, PluginLaunch& launch)
      : plan_(plan), services_(services), launch_(launch) {}

  Status run() {
    // Only a failure in a helper may be temporary, so only that is retried.
    launch_.is_final = true;
    launch_.mismatches = plan_.config.unresolved;
    launch_.library = TRY(step(unloadable, Library::open(plan_.entry)));
    if (!plan_.may_isolate()) return start_in_process();

    const Variables environment = TRY(step(unstartable, plan_.environment));
    launch_.is_final = false;
    auto isolated = std::make_unique<IsolatedPlugin>(plan_.name, plan_.plugin_dir, environment,
                                                     launch_.library, plan_.log);
    launch_.description = TRY(step(unloadable, isolated->load(services_)));
    const std::optional<std::string> objection = why_not_isolatable(*launch_.description);
    launch_.isolates = !objection && (plan_.entry.isolation || !provides_a_seam(*launch_.description));
    if (launch_.isolates) return start_isolated(std::move(isolated));

    launch_.is_final = true;
    isolated.reset();
    if (!plan_.entry.isolation) return start_in_process();
    return unusable("cannot be isolated", text("{}; write 'isolation: none'", *objection));
  }

 private:
  Status start_in_process() {
    if (const ListedVariables& listed = plan_.entry.variables;
        !listed.env.empty() || !listed.pass_env.empty()) {
      return unusable(
          "has no environment of its own",
          "it runs in rehome's process; remove 'env' and 'pass_env', or write 'isolation: process'");
    }
    const rehome_plugin* plugin = TRY(step(unloadable, Library::load(launch_.library)));
    launch_.description = TRY(step(unloadable, describe(plugin)));
    const Value setup = TRY(setup_with(check_plugin_config(plan_.config, launch_.description->schema)));
    launch_.in_process = TRY(step(unstartable, InProcessPlugin::start(*plugin, services_, setup)));
    return {};
  }

  Status start_isolated(std::unique_ptr<IsolatedPlugin> isolated) {
    const Value setup = TRY(setup_with(isolated->fit(services_, plan_.config)));
    TRY(step(unstartable, isolated->start(services_, setup)));
    launch_.isolated = std::move(isolated);
    launch_.is_final = true;
    return {};
  }

  Result<Value> setup_with(Result<CheckedConfig> tried) {
    const CheckedConfig checked = TRY(step(unloadable, std::move(tried)));
    if (checked.mismatches.empty()) return encode(Setup{plan_.name, checked.config, plan_.box});
    launch_.is_final = true;
    launch_.mismatches = checked.mismatches;
    Failure refused = unusable("has a bad config",
                               join(config_problems(plan_.name, plan_.entry, checked.mismatches), "; "));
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
  const HostServices& services_;
  PluginLaunch& launch_;
};

PluginLaunch launch_plugin(const LaunchPlan& plan, const std::stop_token& stop) {
  const Deadline deadline(start_timeout);
  const HostServices services{
      .time_left = [&] { return stop.stop_requested() ? 0ms : deadline.left(); },
      .log = [&](Level level, std::string_view line) { plan.log->write(level, line); },
      .is_wired = [&](std::string_view hook) { return plan.wired.contains(hook); }};
  PluginLaunch launch;
  launch.outcome = Launcher(plan, services, launch).run();
  if (!launch.outcome) launch.outcome = Failure(plan.secrets->redact(launch.outcome.error()));
  return launch;
}

// How long the accessors wait for the first launch in a helper. Calls wait for as long as their task allows.
constexpr Duration first_launch_wait = 5s;

// A command handles these signals on a thread of its choice, which it may set up after the launch has begun.
void block_termination_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, each);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

struct Plugin::State {
  LaunchPlan plan;
  std::once_flag launched_in_process;
  // Guards the members below. It is a std::mutex because await_launch returns its lock to the caller.
  std::mutex mutex;
  std::condition_variable changed;
  // These two never change once the outcome is ok, and are then read without the mutex.
  PluginLaunch launch;
  std::unordered_map<std::string_view, const OfferedHook*> hooks;
  bool launching = false;
  std::optional<Deadline> first_launch_deadline;
  RestartBackoff backoff;
  std::jthread launcher;  // Declared last, so that it is joined before the rest is destroyed.

  void publish(PluginLaunch done) {
    const std::lock_guard lock(mutex);
    launch = std::move(done);
    launching = false;
    if (launch.outcome) {
      for (const OfferedHook& hook : launch.description->hooks) hooks.emplace(hook.name, &hook);
    } else {
      backoff.note_failure();
    }
    changed.notify_all();
  }

  void begin() {
    if (!plan.may_isolate()) return;
    const std::lock_guard lock(mutex);
    if (launching || launch.is_final || !backoff.is_due()) return;
    launching = true;
    if (!first_launch_deadline) first_launch_deadline.emplace(first_launch_wait);
    launcher = std::jthread([this](const std::stop_token& stop) {
      block_termination_signals();
      publish(launch_plugin(plan, stop));
    });
  }

  // Launches the plugin if that is due, and waits until the launch has ended or no time is left. Returns with
  // the mutex held.
  std::unique_lock<std::mutex> await_launch(const std::function<Duration()>& time_left) {
    if (!plan.may_isolate())
      std::call_once(launched_in_process, [this] { publish(launch_plugin(plan, {})); });
    begin();
    std::unique_lock lock(mutex);
    while (launching && time_left() > 0ms) changed.wait_for(lock, 20ms);
    return lock;
  }
  std::unique_lock<std::mutex> await_launch() {
    return await_launch([this] { return first_launch_deadline->left(); });
  }
};

Plugin::Plugin(Wiring& wiring, std::string name, const PluginEntry& entry)
    : state_(std::make_unique<State>()) {
  const Config& config = wiring.config();
  std::vector<std::string> secrets;
  LaunchPlan& plan = state_->plan = {.name = std::move(name),
                                     .entry = entry,
                                     .config = resolve_config(entry, secrets),
                                     .environment = child_environment(entry.variables, secrets),
                                     .box = config.box,
                                     .plugin_dir = config.plugin_dir,
                                     .log = wiring.log_,
                                     .secrets = wiring.secrets_};
  for (const std::string& secret : secrets) wiring.secrets_->add(secret);
  for (const auto& [hook, binding] : config.hooks) {
    if (binding.kind != Binding::Kind::off) plan.wired.insert(hook);
  }
  state_->launch.outcome =
      waiting(Code::unavailable, "plugin {} ({}) has not started yet", plan.name, entry.library);
  state_->launch.mismatches = plan.config.unresolved;
}

Plugin::~Plugin() = default;

const std::string& Plugin::name() const { return state_->plan.name; }

void Plugin::begin() { state_->begin(); }

Status Plugin::readiness() {
  const auto lock = state_->await_launch();
  return state_->launch.outcome;
}

Problems Plugin::problems() {
  const auto lock = state_->await_launch();
  const LaunchPlan& plan = state_->plan;
  const PluginLaunch& launch = state_->launch;
  Problems problems;
  if (!launch.outcome && !failed_with(launch.outcome, Code::invalid))
    problems.push_back(text("{}: {}", plan.entry.origin, escape_controls(launch.outcome.error().str())));
  for (const std::string& problem : config_problems(plan.name, plan.entry, launch.mismatches))
    problems.push_back(plan.secrets->redact(problem));
  return problems;
}

std::optional<Description> Plugin::description() {
  const auto lock = state_->await_launch();
  return state_->launch.description;
}

bool Plugin::is_isolated() {
  const auto lock = state_->await_launch();
  return state_->launch.isolates;
}

std::optional<Digest> Plugin::digest() {
  return readiness() ? state_->launch.library->digest() : std::nullopt;
}

bool Plugin::can_serve_as(const PluginEntry& entry) {
  const std::lock_guard lock(state_->mutex);
  const PluginLaunch& launch = state_->launch;
  if (!launch.outcome || (launch.isolated && launch.isolated->is_down())) return false;
  const PluginEntry& own = state_->plan.entry;
  std::vector<std::string> secrets;
  const Result<Variables> environment = child_environment(entry.variables, secrets);
  return entry.library == own.library && entry.pin == own.pin && entry.isolation == own.isolation &&
         launch.library->is_current() && environment && state_->plan.environment &&
         *environment == *state_->plan.environment &&
         encode(resolve_config(entry, secrets)) == encode(state_->plan.config);
}

const OfferedHook* Plugin::provided(std::string_view hook) {
  if (!readiness()) return nullptr;
  auto found = state_->hooks.find(hook);
  if (found == state_->hooks.end()) found = state_->hooks.find(any_hook);
  return found != state_->hooks.end() ? found->second : nullptr;
}

bool Plugin::wraps() { return readiness() && state_->launch.description->wraps; }

bool Plugin::has_service() { return readiness() && state_->launch.description->has_service; }

Status Plugin::serve(const HostServices& services) { return state_->launch.in_process->serve(services); }

Result<Value> Plugin::call(Task& task, const Value& args, const Streams& streams) {
  const HostServices services = services_of(task);
  const PluginLaunch& launch = state_->launch;
  if (const auto lock = state_->await_launch(services.time_left); !launch.outcome)
    return Failure(launch.outcome.error());
  const char* hook = task.hook()->name;
  if (!state_->hooks.contains(hook) && !state_->hooks.contains(any_hook))
    return failure(Code::unavailable, "plugin {} does not provide {}", name(), hook);
  return launch.isolated ? launch.isolated->call(services, hook, args, streams)
                         : launch.in_process->call(services, hook, args, streams);
}

}  // namespace rehome
