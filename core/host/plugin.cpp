#include "core/host/plugin.h"

#include <condition_variable>
#include <csignal>
#include <list>
#include <thread>
#include <unordered_map>

#include "core/host/child_environment.h"
#include "core/host/launch.h"
#include "core/host/wiring.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

// How long those who only want to know wait for a helper's first start.
constexpr Duration patience = 5s;

// A command takes its signals on a thread of its choice, and may choose after this one has begun.
void leave_signals_to_others() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, each);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

// A description's hooks in the ABI's form. It borrows their names. GCC refuses it in the unnamed namespace
// when this file is compiled in a batch, since State holds one.
class HookList {
 public:
  void add(const OfferedHook& hook) {
    hooks_.emplace(hook.name, rehome_hook{sizeof(rehome_hook), hook.name.c_str(), nullptr,
                                          list_of(hook.needs), list_of(hook.can_use)});
  }
  const rehome_hook* find(std::string_view name) const {
    const auto found = hooks_.find(name);
    return found != hooks_.end() ? &found->second : nullptr;
  }

 private:
  const char* const* list_of(const std::vector<std::string>& names) {
    std::vector<const char*>& list = lists_.emplace_back();
    for (const std::string& name : names) list.push_back(name.c_str());
    list.push_back(nullptr);
    return list.data();
  }

  std::unordered_map<std::string_view, rehome_hook> hooks_;
  std::list<std::vector<const char*>> lists_;
};

struct Plugin::State {
  LaunchPlan plan;
  std::once_flag launched_here;
  std::mutex mutex;
  std::condition_variable changed;
  // These two never change once the outcome is ok, and are then read without the mutex.
  PluginLaunch launch;
  HookList hooks;
  bool launching = false;
  std::optional<Deadline> patient_until;
  RetryPace pace;
  std::jthread launcher;  // Last, so that it ends first.

  void publish(PluginLaunch done) {
    const std::lock_guard lock(mutex);
    launch = std::move(done);
    launching = false;
    if (launch.outcome) {
      for (const OfferedHook& hook : launch.description->hooks) hooks.add(hook);
    } else {
      pace.note_failure();
    }
    changed.notify_all();
  }

  void begin() {
    if (!plan.may_isolate()) return;
    const std::lock_guard lock(mutex);
    if (launching || launch.is_final || !pace.is_due()) return;
    launching = true;
    if (!patient_until) patient_until.emplace(patience);
    launcher = std::jthread([this](const std::stop_token& stop) {
      leave_signals_to_others();
      publish(launch_plugin(plan, stop));
    });
  }

  // Holds the mutex once no launch is going on, or else the time is up.
  std::unique_lock<std::mutex> settle(const std::function<Duration()>& time_left) {
    if (!plan.may_isolate()) std::call_once(launched_here, [this] { publish(launch_plugin(plan, {})); });
    begin();
    std::unique_lock lock(mutex);
    while (launching && time_left() > 0ms) changed.wait_for(lock, 20ms);
    return lock;
  }
  std::unique_lock<std::mutex> settle() {
    return settle([this] { return patient_until->left(); });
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
  const auto lock = state_->settle();
  return state_->launch.outcome;
}

Problems Plugin::problems() {
  const auto lock = state_->settle();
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
  const auto lock = state_->settle();
  return state_->launch.description;
}

bool Plugin::is_isolated() {
  const auto lock = state_->settle();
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

const rehome_hook* Plugin::provided(std::string_view hook) {
  return readiness() ? state_->hooks.find(hook) : nullptr;
}

Result<Value> Plugin::call(Task& task, const Value& args, const Streams& streams) {
  const Services services = services_of(task);
  const PluginLaunch& launch = state_->launch;
  if (const auto lock = state_->settle(services.time_left); !launch.outcome)
    return Failure(launch.outcome.error());
  const char* hook = task.hook()->name;
  if (state_->hooks.find(hook) == nullptr)
    return failure(Code::unavailable, "plugin {} does not provide {}", name(), hook);
  return launch.isolated ? launch.isolated->call(services, hook, args, streams)
                         : launch.resident->call(services, hook, args, streams);
}

}  // namespace rehome
