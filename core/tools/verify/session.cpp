#include "core/tools/verify/session.h"

#include <thread>

#include "core/host/host_api.h"
#include "core/tools/verify/inspection.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::verify {
namespace {

constexpr HookInfo starting{"start", 0, ""};
constexpr HookInfo serving{"its service", 0, ""};

const rehome_hook& provided(const rehome_plugin& plugin, std::string_view name) {
  for (const rehome_hook* const* hook = plugin.hooks; *hook != nullptr; ++hook) {
    if ((*hook)->name == name) return **hook;
  }
  const rehome_hook* const* hook = plugin.hooks;
  while (std::string_view((*hook)->name) != any_hook) ++hook;
  return **hook;
}

Streams streams_for(const CataloguedHook& hook, bool endless) {
  const std::string_view name = hook.name;
  if (name == hooks::store_get.name) return {.write = [](std::string_view) { return Status(); }};
  if (name != hooks::store_put.name) return {};
  if (!endless) return Streams::from("sample\n");
  return {.read = [](std::span<char> buffer) -> Result<size_t> {
    std::this_thread::sleep_for(1ms);
    return std::string(4096, '.').copy(buffer.data(), buffer.size());
  }};
}

// Checks that the handler declared each hook that it called. Arming does not depend on seams or observers, so
// those need no declaration.
void check_invoked(CaseContext& context, const rehome_hook& hook, const CallMonitor& monitor) {
  const std::vector<std::string> declared = hooks_called_by(hook);
  for (const std::string& name : monitor.invoked_hooks()) {
    const CataloguedHook* known = find_hook(name);
    if (known == nullptr) {
      context.add_finding(
          text("{} calls '{}', which is no hook; see `rehome plugin catalogue`", hook.name, name));
    } else if (!known->is(trait::seam | trait::observer) &&
               std::count(declared.begin(), declared.end(), name) == 0) {
      context.add_finding(
          text("{} calls {} without saying so; add that to its `needs` or `can_use`", hook.name, name));
    }
  }
}

}  // namespace

Session::Session(CaseContext& context)
    : context_(context), wiring_(context.box.config()), started_(start()) {}

Session::~Session() {
  context_.worker.begin_step("its stop", context_.limit);
  if (started_ && context_.plugin.stop != nullptr) context_.plugin.stop(state_);
}

Status Session::start() {
  context_.worker.begin_step("its start", context_.limit);
  Task own(wiring_);
  // If this fails, a plugin that needs the store says so in its answers.
  std::ignore = own.call(hooks::store_prepare, {});
  if (context_.plugin.start == nullptr) return {};
  Task task(own, starting, context_.limit / 2);
  CallMonitor monitor;
  const Value setup = encode(context_.setup);
  const Result<Value> result = call_plugin(task, setup, {}, monitor, [&](const rehome_call* call) {
    return context_.plugin.start(call, &state_);
  });
  if (!monitor.invoked_hooks().empty())
    context_.add_finding("start calls a hook, which it may not; do that in a handler");
  return result ? Status() : Failure(result.error());
}

Result<Value> Session::call_plugin(Task& task, const Value& args, const Streams& streams,
                                   CallMonitor& monitor, const Entry& entry) {
  const char* name = task.hook()->name;
  Value sent = args;
  if (context_.host_version == HostVersion::future)
    sent.add("added_in_a_later_version", Value::boolean(true));
  return call_through_abi(services_of(task), name, sent, streams, [&](const rehome_call* real) {
    const rehome_call* proxy =
        make_proxy_call(real, context_.host_version, context_.plugin.abi_minor, monitor);
    const rehome_outcome outcome = entry(proxy);
    if (context_.revokes_calls) revoke_proxy_call(proxy);
    if (outcome < REHOME_OK || outcome > REHOME_UNKNOWN) {
      context_.add_finding(text("{} returned {}; return REHOME_OK, _WAIT, _FAIL or _UNKNOWN", name, outcome));
    } else if (outcome != REHOME_OK && !monitor.explained && outcome != monitor.outcome_of_next) {
      context_.add_finding(text("{} was not ok and gave no reason; call `explain` first", name));
    }
    if (monitor.called_next && (context_.plugin.flags & REHOME_WRAPS) == 0)
      context_.add_finding(text("{} calls `next` without saying so; declare REHOME_WRAPS", name));
    if (monitor.short_request)
      context_.add_finding(
          text("{} made a request without a size or a hook; set both before `invoke`", name));
    return outcome;
  });
}

// Stands behind the plugin as its next provider. A hook that has no bundled provider does nothing.
Result<Value> Session::call_bundled(Task& caller, const Value& args, const Streams& streams) {
  const char* hook = caller.hook()->name;
  return wiring_.is_wired(hook) ? wiring_.dispatch(caller, hook, args, streams).result : Value();
}

void Session::serve(const CallOptions& options) {
  Task task(Task(wiring_, options.cancel), serving, Task::no_deadline);
  CallMonitor monitor{options.on_time_left, options.on_use};
  // The agent runs a service again after any outcome but ok, so none of them is a finding.
  std::ignore = call_plugin(task, {}, {}, monitor,
                            [&](const rehome_call* call) { return context_.plugin.serve(state_, call); });
}

Reply Session::call(const CataloguedHook& hook, const CallOptions& options) {
  const rehome_hook& handler = provided(context_.plugin, hook.name);
  Task task(Task(wiring_, options.cancel), hook, options.deadline.value_or(context_.limit / 2));
  task.set_next(std::bind_front(&Session::call_bundled, this));
  CallMonitor monitor{options.on_time_left, options.on_use};
  // Such a plugin can only be wired `before` or `after`. There it gets no stream, and its result is not read.
  const bool only_extends =
      std::string_view(handler.name) == any_hook && (context_.plugin.flags & REHOME_WRAPS) == 0;
  Value args = context_.box.arguments(hook, options.blocking);
  if (only_extends) args.set("hook", Value::string(hook.name));
  const Result<Value> result =
      call_plugin(task, args, only_extends ? Streams() : streams_for(hook, options.blocking), monitor,
                  [&](const rehome_call* call) { return handler.handle(state_, call); });
  check_invoked(context_, handler, monitor);
  if (result) {
    if (const Status fits = hook.check_answer(*result); !fits && !only_extends) {
      context_.add_finding(
          text("{} gave a result that the hook may not give ({}); see `rehome plugin catalogue --json`",
               hook.name, fits.error().reason));
    }
    return {hook.name};
  }
  const Error& error = result.error();
  if (error.code == Code::cancelled && error.outcome == Outcome::fail)
    context_.add_finding(text("{} fails for good when its time is up; return REHOME_WAIT then", hook.name));
  return {hook.name, error.outcome, error.code, error.reason};
}

std::vector<Reply> Session::call_each() {
  std::vector<Reply> replies;
  for (const CataloguedHook* hook : context_.hooks) {
    context_.worker.begin_step(text("a call to {}", hook->name), context_.limit);
    replies.push_back(call(*hook, {}));
  }
  return replies;
}

}  // namespace rehome::verify
