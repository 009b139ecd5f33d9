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
  // Returns true if the hook has a provider, even one that failed to start. A hook that is bound through its
  // group is not wired if its plugin has started and lacks it. Finding that out may start the plugin.
  bool is_wired(std::string_view hook) const;

  // Calls `hook` for `caller`, through the caller's interceptor if it has one. The provider's time is the
  // least of `timeout`, the binding's timeout and what the caller has left. A hook that is off waits with
  // Code::not_wired. An observer's providers are all called, and the first error is returned. After a
  // successful call of a hook with trait::effect, it calls the `fault` hook.
  HookReply dispatch(Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                     Duration timeout = Task::no_deadline);

  // Returns the providers of an observer hook: the names of its plugin entries, or one label for its script
  // or stub.
  std::vector<std::string> observers_of(const HookInfo& hook) const;
  // Calls just one of the providers that observers_of returned. No interceptor sees this call.
  Result<Value> ask_observer(Task& caller, const HookInfo& hook, const std::string& provider,
                             const Value& args);

 private:
  friend class Plugin;
  Wiring(Config config, std::shared_ptr<Secrets> secrets);
  // These are the stages of dispatch. `deliver` finds the providers. `call_provider` meters, redacts and
  // traces the call to one of them. `run_provider` runs the stub, script, builtin or plugin.
  HookReply deliver(Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                    Duration timeout);
  Result<Value> call_provider(const std::string& provider, Task& task, const Binding& binding,
                              const Value& args, const Streams& streams);
  Result<Value> run_provider(const std::string& provider, Task& task, const Binding& binding,
                             const Value& args, const Streams& streams);

  static inline std::atomic<int64_t> wirings_made = 0;
  int64_t serial_ = ++wirings_made;
  Config config_;
  std::unordered_map<std::string_view, const Binding*> bindings_;  // Keys and values point into config_.
  std::shared_ptr<Secrets> secrets_;
  std::shared_ptr<Log> log_;
  std::shared_ptr<HookMeter> meter_ = std::make_shared<HookMeter>();
  std::map<std::string, Builtin> builtins_;
  std::map<std::string, std::shared_ptr<Plugin>> plugins_;
};

}  // namespace rehome
