// The hook table. Wiring sends each hook call to the plugin, script or stub that the config binds it to, and
// applies what is common to all calls: timeouts, redaction, metrics, tracing and fault points. A command has
// one Wiring, and the agent makes a new one at each reload.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "core/config/config.h"
#include "core/host/log.h"
#include "core/host/metrics.h"
#include "core/host/plugin.h"
#include "core/host/task.h"

namespace rehome {

// How long a call may take if neither its binding nor the hook's traits say otherwise.
constexpr Duration default_timeout = 60s;
// Returns how long `binding` has for a call of `hook`.
Duration time_allowed(const HookInfo& hook, const Binding& binding);

// One of the providers that a call goes to.
struct BoundProvider {
  std::string name;        // The name of a plugin's entry, or a label for a script or a stub.
  const Binding* binding;  // Points into the wiring's config.
};

// Thread-safe, except for `serve`. To call hooks, make a Task on it.
class Wiring {
 public:
  // Reads the plugins' secrets. A plugin is not loaded until it is first needed.
  explicit Wiring(Config config);
  // Makes the wiring for a reloaded config of the same box. It shares each started plugin whose entry,
  // secrets and library are unchanged, so that the plugin keeps its state. It also copies the builtins. Both
  // wirings stay usable, and may be destroyed in either order.
  Wiring(Config config, const Wiring& previous);
  Wiring(const Wiring&) = delete;
  Wiring& operator=(const Wiring&) = delete;

  const Config& config() const { return config_; }
  // Returns a number that no other wiring in this process has, by which a caller can notice a reload.
  int64_t serial() const { return serial_; }
  Log& log() { return *log_; }
  // The counters are shared with the wirings before and after this one.
  const HookMeter& meter() const { return *meter_; }
  // The secrets are shared likewise, so those of an earlier config are still redacted.
  const Secrets& secrets() const { return *secrets_; }

  // Sets the handler of a hook that is wired to `core`. Without one, such a hook does nothing and succeeds.
  // Call this before any other thread uses the wiring.
  using Builtin = std::function<void(const Value& args)>;
  void serve(const HookInfo& hook, Builtin builtin) { builtins_[hook.name] = std::move(builtin); }

  // Returns null if no entry covers the hook.
  const Binding* binding(std::string_view hook) const;
  // `name` must be a key of Config::plugins.
  Plugin& plugin(const std::string& name) const { return *plugins_.at(name); }
  // The same, for a user that must keep the plugin alive when this wiring ends.
  std::shared_ptr<Plugin> shared_plugin(const std::string& name) const { return plugins_.at(name); }
  // Returns true if the hook has a provider, even one that failed to start. A hook that is bound through its
  // group is not wired if its plugin has started and lacks it. Finding that out may start the plugin.
  bool is_wired(std::string_view hook) const;

  // Calls `hook` for `caller`, through the caller's interceptor if it has one. The provider's time is the
  // least of `timeout`, the binding's timeout and what the caller has left. A hook that is off waits with
  // Code::not_wired. An observer's providers are all called, and the first error is returned. After a
  // successful call of a hook with trait::effect, it calls the `fault` hook, whose error makes the outcome
  // unknown. A call fails with Code::forbidden if it is nested too deeply, or is a plugin's write to a record
  // or the move lock.
  HookReply dispatch(Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                     Duration timeout = Task::no_deadline);

  // Returns the names of an observer hook's providers, as in BoundProvider. No two are the same.
  std::vector<std::string> observers_of(const HookInfo& hook) const;
  // Returns the binding of one of them, or null if the hook has no such provider.
  const Binding* observer_binding(const HookInfo& hook, const std::string& provider) const;
  // Calls just one of them. No interceptor sees this call.
  HookReply ask_observer(Task& caller, const HookInfo& hook, const std::string& provider, const Value& args);

 private:
  friend class Plugin;
  friend class ExtendedCall;
  Wiring(Config config, std::shared_ptr<Secrets> secrets);
  std::vector<BoundProvider> providers(const HookInfo& hook) const;
  // These are the stages of dispatch. `deliver` finds the providers. `ask` calls one of them with the
  // extensions in `whole`. `call_provider` meters that call, and `run_provider` runs the stub, script,
  // builtin or plugin. `conclude` redacts the result and traces the call.
  HookReply deliver(Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                    Duration timeout);
  HookReply ask(Task& caller, const HookInfo& hook, const Binding& whole, const BoundProvider& provider,
                const Value& args, const Streams& streams, Duration timeout);
  Result<Value> call_provider(const BoundProvider& provider, Task& task, const Value& args,
                              const Streams& streams);
  Result<Value> run_provider(const BoundProvider& provider, Task& task, const Value& args,
                             const Streams& streams);
  void conclude(const Task& task, std::string_view provider, std::chrono::microseconds took,
                Result<Value>& result);
  // Calls the provider behind a plugin that wraps it, in a task of its own.
  Result<Value> call_below(Task& wrapper, const BoundProvider& provider, const Value& args,
                           const Streams& streams);
  // Fails if a wrapper that was `given` some arguments may not pass these others on.
  static Status check_passed_on(const HookInfo& hook, const Value& given, const Value& passed);
  // Counts a call, and returns the stub that is to answer it in place of the binding's provider, if any.
  const Binding* interim_stub(const Binding& binding);

  static inline std::atomic<int64_t> wirings_made = 0;
  int64_t serial_ = ++wirings_made;
  Config config_;
  std::unordered_map<std::string_view, const Binding*> bindings_;  // Keys and values point into config_.
  bool needs_subjects_ = false;  // A trace line or a script will show which instance a call is about.
  std::map<const Binding*, std::atomic<int64_t>> stubbed_calls_;  // The calls so far, for each interim stub.
  std::shared_ptr<Secrets> secrets_;
  std::shared_ptr<Log> log_;
  std::shared_ptr<HookMeter> meter_ = std::make_shared<HookMeter>();
  std::map<std::string, Builtin> builtins_;
  std::map<std::string, std::shared_ptr<Plugin>> plugins_;
};

}  // namespace rehome
