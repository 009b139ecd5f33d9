#include "core/host/wiring.h"

#include <algorithm>
#include <thread>

#include "core/host/extended_call.h"
#include "core/host/script.h"
#include "core/host/store_deadline.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lane_keys.h"

namespace rehome {
namespace {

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

Result<Value> stub_answer(Task& task, const Binding& binding) {
  task.note_stubbed_answer();
  for (const Deadline due(binding.stub_delay); !due.passed();
       std::this_thread::sleep_for(std::min<Duration>(10ms, due.left())))
    TRY(task.check_not_cancelled());
  if (binding.stub_outcome == Outcome::ok) return binding.stub_result;
  return Failure(Error{binding.stub_outcome, binding.stub_code,
                       text("{} is stubbed to {}", task.hook()->name, binding.stub_outcome)});
}

// Returns the providers to call, of which only an observer has more than one.
std::vector<BoundProvider> providers_of(const Config& config, const HookInfo& hook, const Binding& binding,
                                        const Value& args) {
  if (binding.kind == Binding::Kind::stub) return {{"a stub", &binding}};
  if (binding.kind == Binding::Kind::script) return {{"the script " + binding.command.front(), &binding}};
  const std::string& runtime = args["instance"]["app"]["runtime"].as_string();
  if (!runtime.empty() && std::string_view(hook.name).starts_with("runtime.")) return {{runtime, &binding}};
  if (is_routed_by_scheme(config, hook.name, binding))
    return {
        {plugin_for_store(config, args["store"].as_string()).value_or(binding.plugins.front()), &binding}};
  std::vector<BoundProvider> providers;
  providers.reserve(binding.plugins.size() + binding.members.size());
  for (const std::string& name : binding.plugins) providers.push_back({name, &binding});
  // The outboxes tell providers apart by their names.
  std::map<std::string, int> namesakes;
  for (const Binding& member : binding.members) {
    BoundProvider& added = providers.emplace_back(providers_of(config, hook, member, args).front());
    if (const int number = ++namesakes[added.name]; number > 1) added.name += text(" ({})", number);
  }
  return providers;
}

std::string describe_subject(const CallSubject* subject) {
  if (subject == nullptr) return "";
  return subject->move.empty() ? text(", for {}", subject->host)
                               : text(", for {} in {}", subject->host, subject->move);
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

Duration time_allowed(const HookInfo& hook, const Binding& binding) {
  return binding.timeout.value_or(hook.is(trait::bulk) ? Task::no_deadline : default_timeout);
}

Wiring::Wiring(Config config) : Wiring(std::move(config), std::make_shared<Secrets>()) {}

Wiring::Wiring(Config config, std::shared_ptr<Secrets> secrets)
    : config_(std::move(config)),
      secrets_(std::move(secrets)),
      log_(std::make_shared<Log>(config_.log_level, config_.log_format, secrets_)) {
  for (const auto& [name, entry] : config_.plugins)
    plugins_[name] = std::make_shared<Plugin>(*this, name, entry);
  for (const auto& [hook, binding] : config_.hooks) bindings_[hook] = &binding;
  needs_subjects_ = !config_.traced.empty();
  for (const auto& [hook, binding] : all_bindings(config_)) {
    needs_subjects_ = needs_subjects_ || binding->kind == Binding::Kind::script;
    for (const Binding& stub : binding->interim) stubbed_calls_[&stub] = 0;
  }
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

  // An observer may have several providers. Each gets its own timeout, and is called whatever the others
  // answered.
  HookReply reply;
  for (const BoundProvider& provider : providers_of(config_, *known, *found, args)) {
    HookReply own = ask(caller, *known, *found, provider, args, streams, timeout);
    if (reply.result) reply.result = std::move(own.result);
    reply.stubbed = own.stubbed && !known->is(trait::seam | trait::observer);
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

std::vector<BoundProvider> Wiring::providers(const HookInfo& hook) const {
  const Binding* bound = binding(hook.name);
  if (bound == nullptr || bound->kind == Binding::Kind::off) return {};
  return providers_of(config_, hook, *bound, {});
}

std::vector<std::string> Wiring::observers_of(const HookInfo& hook) const {
  std::vector<std::string> names;
  for (BoundProvider& provider : providers(hook)) names.push_back(std::move(provider.name));
  return names;
}

const Binding* Wiring::observer_binding(const HookInfo& hook, const std::string& provider) const {
  const std::vector<BoundProvider> all = providers(hook);
  const auto found = std::ranges::find(all, provider, &BoundProvider::name);
  return found != all.end() ? found->binding : nullptr;
}

HookReply Wiring::ask_observer(Task& caller, const HookInfo& hook, const std::string& provider,
                               const Value& args) {
  const Binding* own = observer_binding(hook, provider);
  if (own == nullptr) return {waiting(Code::not_wired, "{} does not serve {}", provider, hook.name)};
  return ask(caller, hook, *binding(hook.name), {provider, own}, args, {}, Task::no_deadline);
}

HookReply Wiring::ask(Task& caller, const HookInfo& hook, const Binding& whole, const BoundProvider& provider,
                      const Value& args, const Streams& streams, Duration timeout) {
  // Each extension has a deadline of its own, so the provider's does not cover them.
  Task task(caller, hook,
            whole.is_extended() ? timeout : std::min(timeout, time_allowed(hook, *provider.binding)));
  if (needs_subjects_) task.note_subject_of(args);
  const auto call = [&] {
    return whole.is_extended() ? ExtendedCall(whole, provider).run(task, args, streams)
                               : call_provider(provider, task, args, streams);
  };
  Result<Value> result =
      std::string_view(hook.name).starts_with("store.") ? within_store_deadline(task, args, call) : call();
  return {std::move(result), task.stubbed_answers() > 0};
}

Result<Value> Wiring::call_below(Task& wrapper, const BoundProvider& provider, const Value& args,
                                 const Streams& streams) {
  Task task(wrapper, time_allowed(*wrapper.hook(), *provider.binding));
  Result<Value> result = call_provider(provider, task, args, streams);
  if (task.stubbed_answers() > 0) wrapper.note_stubbed_answer();
  return result;
}

Status Wiring::check_passed_on(const HookInfo& hook, const Value& given, const Value& passed) {
  const std::string& key = passed["key"].as_string();
  if (!writes_to_store(hook) || key == given["key"].as_string() || !is_reserved(key)) return {};
  return failure(Code::forbidden, "a plugin may not write {}: only the core does", key);
}

Result<Value> Wiring::call_provider(const BoundProvider& provider, Task& task, const Value& args,
                                    const Streams& streams) {
  const auto began = std::chrono::steady_clock::now();
  const bool carries_round = (streams.read || streams.write) && keys::is_in_lane(args["key"].as_string());
  const Binding* stub = interim_stub(*provider.binding);
  Result<Value> result = stub != nullptr ? stub_answer(task, *stub)
                         : carries_round ? run_provider(provider, task, args, meter_->counting(streams))
                                         : run_provider(provider, task, args, streams);
  const auto took =
      std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - began);
  meter_->note_call(*find_hook(task.hook()->name), took, result ? Outcome::ok : result.error().outcome);
  conclude(task, stub != nullptr ? "a stub" : std::string_view(provider.name), took, result);
  return result;
}

void Wiring::conclude(const Task& task, std::string_view provider, std::chrono::microseconds took,
                      Result<Value>& result) {
  if (result) {
    secrets_->redact_prose(*result);
  } else {
    result = Failure(secrets_->redact(std::move(result.error())));
  }
  if (!config_.traced.contains(task.hook()->name)) return;
  const std::string outcome = result ? "ok" : text("{} ({})", result.error().outcome, result.error().code);
  log_->trace(text("{} by {}: {} in {:.1f} ms{}", task.hook()->name, provider, outcome,
                   static_cast<double>(took.count()) / 1000, describe_subject(task.subject())));
}

const Binding* Wiring::interim_stub(const Binding& binding) {
  if (binding.interim.empty()) return nullptr;
  const Binding& stub = binding.interim.front();
  return ++stubbed_calls_.at(&stub) <= stub.stub_times ? &stub : nullptr;
}

Result<Value> Wiring::run_provider(const BoundProvider& provider, Task& task, const Value& args,
                                   const Streams& streams) {
  const Binding& binding = *provider.binding;
  if (binding.kind == Binding::Kind::stub) return stub_answer(task, binding);
  if (binding.kind == Binding::Kind::script) return run_script(task, binding, *secrets_, args);
  if (provider.name == core_provider) {
    if (const auto builtin = builtins_.find(task.hook()->name); builtin != builtins_.end())
      builtin->second(args);
    return {};
  }
  if (!plugins_.contains(provider.name))
    return failure(Code::unavailable, "there is no plugin {}", provider.name);
  if (!binding.replaced.empty() && provider.name == binding.plugins.front()) {
    task.set_next([&](Task& caller, const Value& passed, const Streams& given) -> Result<Value> {
      TRY(check_passed_on(*caller.hook(), args, passed));
      return call_below(caller,
                        providers_of(config_, *caller.hook(), binding.replaced.front(), passed).front(),
                        passed, given);
    });
  }
  return plugin(provider.name).call(task, args, streams);
}

}  // namespace rehome
