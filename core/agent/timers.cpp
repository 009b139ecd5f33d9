#include "core/agent/timers.h"

#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome {
namespace {

// The first time after `now` that is in step with the timer; after its due time, if the clock has gone back.
Time next_after(const Timer& timer, Time now) {
  const Duration every = std::max(timer.every, 1ms);
  return timer.due + every * (std::max(now - timer.due, 0ms) / every + 1);
}

Result<Time> fire(Context& context, const Instance& instance, const Timer& timer, const std::string& hold) {
  const Time next = next_after(timer, context.now());
  TRY(context.call(hooks::registry_reschedule_timer, {instance.host, timer.name, timer.due, next, hold}));
  const Result<Nothing> answered =
      context.call(hooks::runtime_post, {instance, timer.post, timer.name, timer.due});
  if (answered) return next;
  if (answered.error().outcome == Outcome::wait) {
    TRY(context.call(hooks::registry_reschedule_timer, {instance.host, timer.name, next, timer.due, hold}));
    return Failure(answered.error());
  }
  context.log(Level::warning, text("{}: timer {}: {}", instance.host, timer.name, answered.error()));
  return next;
}

}  // namespace

Result<std::optional<Duration>> fire_due_timers(Context& context, Context& firing, const Instance& instance,
                                                const std::string& hold) {
  if (!context.is_wired(hooks::registry_timers)) return std::nullopt;
  std::optional<Time> earliest;
  for (const Timer& timer : TRY(context.call(hooks::registry_timers, {instance.host})).timers) {
    TRY(context.carry_on());
    const Time due = timer.due <= context.now() ? TRY(fire(firing, instance, timer, hold)) : timer.due;
    earliest = std::min(earliest.value_or(due), due);
  }
  if (!earliest) return std::nullopt;
  return std::max(0ms, *earliest - context.now());
}

}  // namespace rehome
