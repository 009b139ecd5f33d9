#include "core/host/wiring.h"

#include <sysexits.h>

#include "core/host/helper_process.h"
#include "core/host/plugin_config.h"
#include "core/host/store_deadline.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/os/process.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

// The script's output is read to one byte more than an item may have, so that an oversized item is noticed.
constexpr size_t output_limit = item_data_limit + 1;

// A hook with trait::seam, such as `fault`, acts on the process that calls it. So its script runs as this
// process's own child.
Result<ScriptAnswer> run_as_child(const Task& task, const ScriptRequest& request,
                                  const Variables& environment) {
  const Finished finished = TRY(run_command({.arguments = request.command,
                                             .environment = environment,
                                             .input = request.input,
                                             .timeout = task.time_left(),
                                             .output_limit = output_limit,
                                             .cancelled = [&task] { return !task.check_not_cancelled(); }}));
  return ScriptAnswer{finished.exit_status, finished.output, finished.errors};
}

// Any other script runs under a helper, which kills whatever the script leaves running.
Result<ScriptAnswer> run_under_helper(const Task& task, const ScriptRequest& request,
                                      const Variables& environment) {
  const HostServices services{.time_left = [&] { return task.time_left(); },
                              .log = [&](Level level, std::string_view line) { task.log(level, line); }};
  const std::unique_ptr<HelperProcess> helper = TRY(HelperProcess::launch(
      task.wiring().config().plugin_dir, text("the script of {}", task.hook()->name), environment));
  return helper->ask(services, {.verb = HelperVerb::script, .body = encode(request)})
      .and_then(decode<ScriptAnswer>);
}

// Runs a hook's script. It reads the arguments as JSON on standard input, and may print a JSON object as its
// result. Exit status 0 is ok, 75 is wait, and anything else is fail.
Result<Value> run_script(const Task& task, const std::vector<std::string>& command,
                         const Variables& environment, const Value& args) {
  TRY(task.check_not_cancelled());
  const ScriptRequest request{command, to_json(args) + "\n", output_limit};
  const ScriptAnswer finished =
      TRY(task.hook()->is(trait::seam) ? run_as_child(task, request, environment)
                                       : run_under_helper(task, request, environment));
  if (finished.exit_status == 0 && task.hook()->name == std::string_view(hooks::item_seal.name))
    return encode(ItemData{finished.output});
  const Value printed = parse_json(finished.output).value_or(Value());
  if (finished.exit_status == 0) return printed.kind() == Value::Kind::map ? printed : Value();
  const char* hook = task.hook()->name;
  Failure refused = caused_by(
      finished.exit_status == EX_TEMPFAIL
          ? waiting(Code::other, "the script of {} asks to wait", hook)
          : failure(Code::other, "the script of {} exited with status {}", hook, finished.exit_status),
      std::string(trim(finished.errors)));
  refused.value().retry_after_ms = printed["retry_after"].as_int();
  return refused;
}

constexpr Duration default_timeout = 60s;
constexpr int deepest_call = 16;

bool writes_to_store(const HookInfo& hook) {
  const std::string_view name = hook.name;
  return name == hooks::store_put.name || name == hooks::store_remove.name;
}

// Only the core writes records and the move lock, so that no plugin can reach an illegal state.
bool is_reserved(const std::string& key) {
  return key.starts_with(keys::records) || key == keys::move_lock || key.starts_with('/') ||
         key.starts_with('.') || key.find("/.") != std::string::npos;
}

Status check_call_allowed(const Task& caller, const HookInfo& hook, const Value& args) {
  if (caller.hook() == nullptr) return {};
  if (find_hook(caller.hook()->name) == nullptr) {
    return failure(Code::forbidden, "a plugin may call no hook while it starts");
  }
  if (caller.depth() >= deepest_call) return failure(Code::forbidden, "hooks call {} in a circle", hook.name);
  if (writes_to_store(hook) && is_reserved(args["key"].as_string())) {
    return failure(Code::forbidden, "{} may not write {}: only the core does", caller.hook()->name,
                   args["key"].as_string());
  }
  return {};
}

// Returns the name of the fault point after a side effect, such as "sealer/store.put/leases": the caller, the
// hook, and for a write to the store the kind of object.
std::string fault_point_after(const Task& caller, const HookInfo& hook, const Value& args) {
  std::string point = text("{}/{}", caller.hook() != nullptr ? caller.hook()->name : "core", hook.name);
  if (!writes_to_store(hook)) return point;
  const std::vector<std::string_view> parts = split(args["key"].as_string(), '/');
  return text("{}/{}", point, split(parts.front() == "moves" ? parts.back() : parts.front(), '.').front());
}

const Binding* item_binding(const Config& config, std::string_view hook, const Value& args) {
  const auto item = config.items.find(args["item"].as_string());
  if (item == config.items.end()) return nullptr;
  if (hook == hooks::item_seal.name) return &item->second.seal;
  return hook == hooks::item_land.name ? &item->second.land : nullptr;
}

Result<Value> stub_answer(const HookInfo& hook, const Binding& binding) {
  if (binding.stub_outcome == Outcome::ok) return binding.stub_result;
  return Failure(
      Error{binding.stub_outcome, Code::other, text("{} is stubbed to {}", hook.name, binding.stub_outcome)});
}

Duration time_allowed(const HookInfo& hook, const Binding& binding) {
  return binding.timeout.value_or(hook.is(trait::bulk) ? Task::no_deadline : default_timeout);
}

// Returns the names of the plugins to call, or one label for a stub or a script.
std::vector<std::string> providers_of(const Config& config, const HookInfo& hook, const Binding& binding,
                                      const Value& args) {
  if (binding.kind == Binding::Kind::stub) return {"a stub"};
  if (binding.kind == Binding::Kind::script) return {"the script " + binding.command.front()};
  const std::string& runtime = args["instance"]["app"]["runtime"].as_string();
  if (!runtime.empty() && std::string_view(hook.name).starts_with("runtime.")) return {runtime};
  if (is_routed_by_scheme(config, hook.name, binding))
    return {plugin_for_store(config, args["store"].as_string()).value_or(binding.plugins.front())};
  return binding.plugins;
}

// Makes a store call under the task's StoreDeadline, if it has one. `task` is the provider's task.
Result<Value> within_store_deadline(Task& task, const Value& args,
                                    const std::function<Result<Value>()>& call) {
  StoreDeadline* deadline = task.store_deadline();
  if (deadline == nullptr) return call();
  const std::string& store = args["store"].as_string();
  Failure silent = waiting(Code::unavailable, "the store is out of reach, and the cut cannot wait for it");
  if (deadline->left(store) == 0ms) return silent;
  task.serve_store(store);
  deadline->note_call(store, Duration(args["timeout"].as_int()));
  Result<Value> result = call();
  const bool was_answered =
      result || (result.error().outcome != Outcome::unknown && result.error().code != Code::unavailable &&
                 result.error().code != Code::cancelled);
  const bool is_up = !was_answered && deadline->left(store) == 0ms;
  if (is_up) deadline->give_up(store);
  deadline->note_end(store, was_answered);
  if (!is_up || result.error().code != Code::cancelled) return result;
  // A write may have been sent, and its outcome must stay in doubt.
  silent.value().outcome = result.error().outcome;
  return silent;
}

}  // namespace

Wiring::Wiring(Config config) : Wiring(std::move(config), std::make_shared<Secrets>()) {}

Wiring::Wiring(Config config, std::shared_ptr<Secrets> secrets)
    : config_(std::move(config)),
      secrets_(std::move(secrets)),
      log_(std::make_shared<Log>(config_.log_level, config_.log_format, secrets_)) {
  for (const auto& [name, entry] : config_.plugins)
    plugins_[name] = std::make_shared<Plugin>(*this, name, entry);
  for (const auto& [hook, binding] : config_.hooks) bindings_[hook] = &binding;
}

Wiring::Wiring(Config config, const Wiring& previous) : Wiring(std::move(config), previous.secrets_) {
  builtins_ = previous.builtins_;
  meter_ = previous.meter_;
  // A plugin receives the box's settings only when it starts, so none can be kept if those have changed.
  if (encode(config_.box) != encode(previous.config_.box)) return;
  for (auto& [name, plugin] : plugins_) {
    const auto old = previous.plugins_.find(name);
    if (old != previous.plugins_.end() && old->second->can_serve_as(config_.plugins.at(name)))
      plugin = old->second;
  }
}

const Binding* Wiring::binding(std::string_view hook) const {
  const auto found = bindings_.find(hook);
  return found != bindings_.end() ? found->second : nullptr;
}

bool Wiring::is_wired(std::string_view hook) const {
  const Binding* bound = binding(hook);
  if (bound == nullptr || bound->kind == Binding::Kind::off) return false;
  if (bound->kind != Binding::Kind::plugins || !bound->by_group) return true;
  // A group may have gained hooks since its plugin was written.
  for (const std::string& name : bound->plugins) {
    if (name == core_provider || !plugin(name).readiness() || plugin(name).provided(hook) != nullptr)
      return true;
  }
  return false;
}

HookReply Wiring::dispatch(Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                           Duration timeout) {
  const auto forward = [&](const Streams& given) { return deliver(caller, hook, args, given, timeout); };
  Interceptor* interceptor = caller.interceptor();
  return interceptor != nullptr ? interceptor->take(caller, hook, args, streams, forward) : forward(streams);
}

HookReply Wiring::deliver(Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                          Duration timeout) {
  const CataloguedHook* known = find_hook(hook);
  if (known == nullptr) return {failure(Code::not_wired, "there is no hook {}", hook)};
  if (Status permitted = check_call_allowed(caller, *known, args); !permitted)
    return {Failure(permitted.error())};
  const Binding* found = is_wired(hook) ? binding(hook) : item_binding(config_, hook, args);
  if (found == nullptr)
    return {waiting(Code::not_wired, "the hook {} is off on box {}", hook, config_.box.name)};

  const Binding& bound = *found;
  const Duration allowed = time_allowed(*known, bound);
  // An observer may have several providers. Each gets its own timeout, and is called whatever the others
  // answered.
  HookReply reply;
  for (const std::string& provider : providers_of(config_, *known, bound, args)) {
    Task task(caller, *known, std::min(timeout, allowed));
    const auto call = [&] { return call_provider(provider, task, bound, args, streams); };
    Result<Value> result = known->group() == "store" ? within_store_deadline(task, args, call) : call();
    if (reply.result) reply.result = std::move(result);
    reply.stubbed = task.stubbed_answers() > 0 && !known->is(trait::seam | trait::observer);
  }
  if (reply.stubbed) caller.note_stubbed_answer();

  if (reply.result && known->is(trait::effect)) {
    if (Status survived = caller.fault_point(fault_point_after(caller, *known, args)); !survived) {
      survived.error().outcome = Outcome::unknown;
      reply.result = Failure(survived.error());
    }
  }
  return reply;
}

std::vector<std::string> Wiring::observers_of(const HookInfo& hook) const {
  const Binding* bound = binding(hook.name);
  if (bound == nullptr || bound->kind == Binding::Kind::off) return {};
  return providers_of(config_, hook, *bound, {});
}

Result<Value> Wiring::ask_observer(Task& caller, const HookInfo& hook, const std::string& provider,
                                   const Value& args) {
  const Binding& bound = config_.hooks.at(hook.name);
  Task task(caller, hook, time_allowed(hook, bound));
  return call_provider(provider, task, bound, args, {});
}

Result<Value> Wiring::call_provider(const std::string& provider, Task& task, const Binding& binding,
                                    const Value& args, const Streams& streams) {
  const auto began = std::chrono::steady_clock::now();
  const bool carries_round =
      (streams.read || streams.write) && args["key"].as_string().starts_with(keys::lanes);
  Result<Value> result = carries_round
                             ? run_provider(provider, task, binding, args, meter_->counting(streams))
                             : run_provider(provider, task, binding, args, streams);
  const auto took =
      std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - began);
  meter_->note_call(*find_hook(task.hook()->name), took, result ? Outcome::ok : result.error().outcome);
  if (result) {
    secrets_->redact_prose(*result);
  } else {
    result = Failure(secrets_->redact(std::move(result.error())));
  }
  if (config_.traced.contains(task.hook()->name)) {
    const std::string outcome = result ? "ok" : text("{} ({})", result.error().outcome, result.error().code);
    log_->trace(text("{} by {}: {} in {:.1f} ms", task.hook()->name, provider, outcome,
                     static_cast<double>(took.count()) / 1000));
  }
  return result;
}

Result<Value> Wiring::run_provider(const std::string& provider, Task& task, const Binding& binding,
                                   const Value& args, const Streams& streams) {
  if (binding.kind == Binding::Kind::stub) {
    task.note_stubbed_answer();
    return stub_answer(*task.hook(), binding);
  }
  if (binding.kind == Binding::Kind::script) {
    std::vector<std::string> secrets;
    const Variables environment = TRY(child_environment(binding.variables, secrets));
    for (const std::string& secret : secrets) secrets_->add(secret);
    return run_script(task, binding.command, environment, args);
  }
  if (provider == core_provider) {
    if (const auto builtin = builtins_.find(task.hook()->name); builtin != builtins_.end())
      builtin->second(args);
    return {};
  }
  if (!plugins_.contains(provider)) return failure(Code::unavailable, "there is no plugin {}", provider);
  return plugin(provider).call(task, args, streams);
}

}  // namespace rehome
