#include "core/host/extended_call.h"

#include "core/host/script.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome {
namespace {

using Clock = std::chrono::steady_clock;

std::chrono::microseconds time_since(Clock::time_point began) {
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - began);
}

// Callers act on codes such as not_found and conflict, which only the provider can vouch for.
Failure as_objection(Error error) {
  if (error.code != Code::cancelled) error.code = Code::unavailable;
  return Failure(std::move(error));
}

// Returns the arguments with the hook's name added, and the provider's answer if there is one yet.
Value input_for(const HookInfo& hook, const Value& args, const Result<Value>* answer) {
  Value input = Value::map();
  input.add("hook", Value::string(hook.name));
  if (answer != nullptr) input.add("outcome", encode(*answer ? Outcome::ok : answer->error().outcome));
  if (answer != nullptr && *answer) input.add("result", **answer);
  if (answer != nullptr && !*answer) {
    Value& error = input.add("error", Value::map());
    error.add("code", encode(answer->error().code));
    error.add("reason", Value::string(answer->error().reason));
  }
  for (size_t i = 0; i < args.keys().size(); ++i) {
    if (input.find(args.keys()[i]) == nullptr) input.add(args.keys()[i], args.items()[i]);
  }
  return input;
}

// Returns whether `earlier`, an answer from `next`, still counts after the wrapper has called `next` again.
bool outlasts(const HookInfo& hook, const Result<Value>& earlier, const Result<Value>& later) {
  if (earlier) return false;
  const Error& error = earlier.error();
  // A call that is in doubt may have taken effect, whatever a second try says.
  if (error.outcome == Outcome::unknown) return !later;
  // A wrapper may retry through an outage. It may not get past a refusal by asking something else.
  const bool is_outage = error.outcome == Outcome::wait && error.code == Code::unavailable;
  return hook.is(trait::safety) && !is_outage;
}

// Without its condition, a write that the store must refuse would succeed.
Status check_keeps_condition(const HookInfo& hook, const Value& given, const Value& passed) {
  if (std::string_view(hook.name) != hooks::store_put.name || given["condition"] == passed["condition"])
    return {};
  return failure(Code::forbidden, "a wrapper may not change the condition of {}", hook.name);
}

// Returns what the caller is told, given the wrapper's own answer and the last one that it got from `next`.
Result<Value> overrule(const HookInfo& hook, const std::string& wrapper, Result<Value> own,
                       std::optional<Result<Value>> below) {
  const bool is_safety = hook.is(trait::safety);
  if (!own && (!below || *below))
    own.error().reason = text("{}, which runs around {}: {}", wrapper, hook.name, own.error().reason);
  if (!below) {
    if (!is_safety) return own;
    if (!own) return as_objection(own.error());
    return failure(Code::forbidden,
                   "plugin {} answered ok without calling the next provider of {}, which is a safety hook",
                   wrapper, hook.name);
  }
  if (!*below) return is_safety ? std::move(*below) : std::move(own);
  // A safety hook may report a failure in its result, such as a process that survived the stop. A store's
  // results have none, and a wrapper that changes keys or bytes has to change them too.
  if (own)
    return is_safety && !std::string_view(hook.name).starts_with("store.") ? std::move(*below)
                                                                           : std::move(own);
  // `wait` and `fail` would say that the call had no effect.
  if (!hook.is_repeatable()) own.error().outcome = Outcome::unknown;
  return as_objection(own.error());
}

}  // namespace

bool extends(const Wiring& wiring, const Binding& extension, std::string_view hook) {
  if (!extension.by_group || extension.plugins.empty()) return true;
  Plugin& plugin = wiring.plugin(extension.plugins.front());
  return !plugin.readiness() || plugin.provided(hook) != nullptr;
}

Result<Value> ExtendedCall::run(Task& task, const Value& args, const Streams& streams) const {
  // A landing item is rehearsed while the app still serves on the source. Nothing is in its place then.
  if (args["ahead"].as_bool()) return call_from(0, task, args, streams);
  for (const Binding& extension : whole_.before) TRY(consult(task, extension, args, nullptr));
  Result<Value> result = call_from(0, task, args, streams);
  for (const Binding& extension : whole_.after) {
    const Status accepted = consult(task, extension, args, &result);
    if (result && !accepted) result = Failure(accepted.error());
  }
  return result;
}

Result<Value> ExtendedCall::call_from(size_t index, Task& caller, const Value& args,
                                      const Streams& streams) const {
  Wiring& wiring = caller.wiring();
  const HookInfo& hook = *caller.hook();
  if (index == whole_.around.size()) return wiring.call_below(caller, provider_, args, streams);
  const Binding& wrapper = whole_.around[index];
  if (!extends(wiring, wrapper, hook.name)) return call_from(index + 1, caller, args, streams);

  Mutex mutex;  // Guards `below`, since a plugin may call `next` on any thread.
  std::optional<Result<Value>> below;
  Task task(caller, wrapper.timeout.value_or(time_allowed(hook, *provider_.binding)));
  task.set_next([&](Task& inner, const Value& passed, const Streams& given) {
    Result<Value> result = Wiring::check_passed_on(hook, args, passed)
                               .and_then([&] { return check_keeps_condition(hook, args, passed); })
                               .and_then([&] { return call_from(index + 1, inner, passed, given); });
    const Lock lock(mutex);
    if (!below || !outlasts(hook, *below, result)) below = result;
    return result;
  });
  const std::string& name = wrapper.plugins.front();
  const auto began = Clock::now();
  Result<Value> own = wiring.plugin(name).call(task, args, streams);
  Result<Value> result = overrule(hook, name, std::move(own), std::move(below));
  wiring.conclude(task, text("{} (around)", name), time_since(began), result);
  if (task.stubbed_answers() > 0) caller.note_stubbed_answer();
  return result;
}

Status ExtendedCall::consult(Task& caller, const Binding& extension, const Value& args,
                             const Result<Value>* answer) {
  Wiring& wiring = caller.wiring();
  const HookInfo& hook = *caller.hook();
  if (!extends(wiring, extension, hook.name)) return {};
  const bool is_script = extension.kind == Binding::Kind::script;
  const std::string name = is_script ? "the script " + extension.command.front() : extension.plugins.front();
  const char* place = answer != nullptr ? "after" : "before";
  const Value input = input_for(hook, args, answer);
  Variables extra;
  if (answer != nullptr) extra["REHOME_OUTCOME"] = input["outcome"].as_string();

  Task task(caller, extension.timeout.value_or(default_timeout));
  const auto began = Clock::now();
  Result<Value> result = is_script ? run_script(task, extension, *wiring.secrets_, input, extra)
                                   : wiring.plugin(name).call(task, input, {});
  wiring.conclude(task, text("{} ({})", name, place), time_since(began), result);
  if (result) return {};
  Error error = result.error();
  error.reason = text("{}, which runs {} {}: {}", name, place, hook.name, error.reason);
  // Whatever became of the extension, there is no doubt about the hook's own call.
  if (error.outcome == Outcome::unknown) error.outcome = Outcome::wait;
  // The extension's own deadline does not cancel the caller's work.
  if (caller.time_left() > 0ms) error.code = Code::unavailable;
  return as_objection(std::move(error));
}

}  // namespace rehome
