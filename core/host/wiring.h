// The hook table: takes each call to whatever the config wires it to.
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

// Any thread may use it. To call hooks, make a Task on it.
class Wiring {
 public:
  explicit Wiring(Config config);
  // For the same box. It shares each plugin that has started and whose entry, secrets and library are
  // unchanged, so that the plugin keeps its state, and takes over the builtins. Either wiring may be used,
  // and end, before the other.
  Wiring(Config config, const Wiring& previous);
  Wiring(const Wiring&) = delete;
  Wiring& operator=(const Wiring&) = delete;

  const Config& config() const { return config_; }
  // No other wiring of this process has it.
  int64_t serial() const { return serial_; }
  Log& log() { return *log_; }
  // It is shared with the wirings before and after this one.
  const HookMeter& meter() const { return *meter_; }
  // Those of this wiring's plugins, and of the wirings before and after it.
  const Secrets& secrets() const { return *secrets_; }

  // Says what a hook that is wired to `core` does in this process; by default, nothing. Call this before
  // any other thread uses the wiring.
  using Builtin = std::function<void(const Value& args)>;
  void serve(const HookInfo& hook, Builtin builtin) { builtins_[hook.name] = std::move(builtin); }

  // Null when no entry covers the hook.
  const Binding* binding(std::string_view hook) const;
  Plugin& plugin(const std::string& name) const { return *plugins_.at(name); }
  // A provider that failed to start counts as wired.
  bool is_wired(std::string_view hook) const;

  HookReply dispatch(Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                     Duration timeout = Task::no_deadline);

  // An observer's providers: plugins by the names of their entries, or else the one script or stub.
  std::vector<std::string> observers_of(const HookInfo& hook) const;
  // Asks just one of those.
  Result<Value> ask_observer(Task& caller, const HookInfo& hook, const std::string& provider,
                             const Value& args);

 private:
  friend class Plugin;
  Wiring(Config config, std::shared_ptr<Secrets> secrets);
  HookReply deliver(Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                    Duration timeout);
  Result<Value> call_provider(const std::string& provider, Task& task, const Binding& binding,
                              const Value& args, const Streams& streams);
  Result<Value> run_provider(const std::string& provider, Task& task, const Binding& binding,
                             const Value& args, const Streams& streams);

  static inline std::atomic<int64_t> wirings_made = 0;
  int64_t serial_ = ++wirings_made;
  Config config_;
  std::unordered_map<std::string_view, const Binding*> bindings_;  // Into `config_`.
  std::shared_ptr<Secrets> secrets_;
  std::shared_ptr<Log> log_;
  std::shared_ptr<HookMeter> meter_ = std::make_shared<HookMeter>();
  std::map<std::string, Builtin> builtins_;
  std::map<std::string, std::shared_ptr<Plugin>> plugins_;
};

}  // namespace rehome
