#include "core/tools/verify/session.h"

#include <thread>

#include "core/host/host_api.h"
#include "core/tools/verify/description.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::verify {
namespace {

constexpr HookInfo starting{"start", 0, ""};

const rehome_hook& provided(const rehome_plugin& plugin, std::string_view name) {
  const rehome_hook* const* hook = plugin.hooks;
  while ((*hook)->name != name) ++hook;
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

// Arming waits for neither seams nor observers, so those need no declaration.
void check_invoked(Bench& bench, const rehome_hook& hook, const Conduct& conduct) {
  const std::vector<std::string> declared = hooks_called_by(hook);
  for (const std::string& name : conduct.invoked) {
    const CataloguedHook* known = find_hook(name);
    if (known == nullptr) {
      bench.find(text("{} calls '{}', which is no hook; see `rehome plugin catalogue`", hook.name, name));
    } else if (!known->is(trait::seam | trait::observer) &&
               std::count(declared.begin(), declared.end(), name) == 0) {
      bench.find(
          text("{} calls {} without saying so; add that to its `needs` or `can_use`", hook.name, name));
    }
  }
}

}  // namespace

Session::Session(Bench& bench) : bench_(bench), wiring_(bench.box.config()), started_(start()) {}

Session::~Session() {
  bench_.cell.begin("its stop", bench_.limit);
  if (started_ && bench_.plugin.stop != nullptr) bench_.plugin.stop(state_);
}

Status Session::start() {
  bench_.cell.begin("its start", bench_.limit);
  Task own(wiring_);
  // A subject that needs the store says so in its answers if this fails.
  std::ignore = own.call(hooks::store_prepare, {});
  if (bench_.plugin.start == nullptr) return {};
  Task task(own, starting, bench_.limit / 2);
  Conduct conduct;
  const Value setup = encode(bench_.setup);
  const Result<Value> result = cross(
      task, setup, {}, conduct, [&](const rehome_call* call) { return bench_.plugin.start(call, &state_); });
  if (!conduct.invoked.empty()) bench_.find("start calls a hook, which it may not; do that in a handler");
  return result ? Status() : Failure(result.error());
}

Result<Value> Session::cross(Task& task, const Value& args, const Streams& streams, Conduct& conduct,
                             const Entry& entry) {
  const char* name = task.hook()->name;
  Value sent = args;
  if (bench_.vintage == Vintage::future) sent.add("added_in_a_later_version", Value::boolean(true));
  return call_across(task, name, sent, streams, [&](const rehome_call* real) {
    const rehome_call* shown = disguise(real, bench_.vintage, conduct);
    const rehome_outcome outcome = entry(shown);
    if (bench_.withdraws_calls) withdraw(shown);
    if (outcome < REHOME_OK || outcome > REHOME_UNKNOWN) {
      bench_.find(text("{} returned {}; return REHOME_OK, _WAIT, _FAIL or _UNKNOWN", name, outcome));
    } else if (outcome != REHOME_OK && !conduct.explained) {
      bench_.find(text("{} was not ok and gave no reason; call `explain` first", name));
    }
    if (conduct.short_request)
      bench_.find(text("{} made a request without a size or a hook; set both before `invoke`", name));
    return outcome;
  });
}

Reply Session::call(const CataloguedHook& hook, const Terms& terms) {
  const rehome_hook& handler = provided(bench_.plugin, hook.name);
  Task task(Task(wiring_, terms.cancel), hook, terms.deadline.value_or(bench_.limit / 2));
  Conduct conduct{terms.on_look_at_time, terms.on_use};
  const Result<Value> result =
      cross(task, bench_.box.arguments(hook, terms.patient), streams_for(hook, terms.patient), conduct,
            [&](const rehome_call* call) { return handler.handle(state_, call); });
  check_invoked(bench_, handler, conduct);
  if (result) {
    if (const Status fits = hook.check_answer(*result); !fits) {
      bench_.find(
          text("{} gave a result that the hook may not give ({}); see `rehome plugin catalogue --json`",
               hook.name, fits.error().reason));
    }
    return {hook.name};
  }
  const Error& error = result.error();
  if (error.code == Code::cancelled && error.outcome == Outcome::fail)
    bench_.find(text("{} fails for good when its time is up; return REHOME_WAIT then", hook.name));
  return {hook.name, error.outcome, error.code, error.reason};
}

std::vector<Reply> Session::call_each() {
  std::vector<Reply> replies;
  for (const CataloguedHook* hook : bench_.hooks) {
    bench_.cell.begin(text("a call to {}", hook->name), bench_.limit);
    replies.push_back(call(*hook, {}));
  }
  return replies;
}

}  // namespace rehome::verify
