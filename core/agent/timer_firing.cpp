#include "core/agent/timer_firing.h"

#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/schedule/next_firing.h"

namespace rehome {
namespace {

Result<Time> fire(Context& context, const Instance& instance, const Timer& timer, Time next,
                  const std::string& hold) {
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

Result<FiredTimers> fire_due_timers(Task& task, const Instance& instance, const std::string& hold) {
  FiredTimers fired;
  if (!task.is_wired(hooks::registry_timers)) return fired;
  Task uninterrupted(task.wiring());
  std::optional<Time> earliest;
  for (const Timer& timer : TRY(task.call(hooks::registry_timers, {instance.host})).timers) {
    TRY(task.check_not_cancelled());
    const bool is_due = timer.due <= task.now();
    const Result<Time> next = is_due ? next_firing(timer, task.now()) : timer.due;
    if (!next) fired.unschedulable = Failure(next.error());
    if (!next) continue;
    const Time due = is_due ? TRY(fire(uninterrupted, instance, timer, *next, hold)) : timer.due;
    fired.any = fired.any || is_due;
    earliest = std::min(earliest.value_or(due), due);
  }
  if (earliest) fired.time_to_next = std::max(0ms, *earliest - task.now());
  return fired;
}

}  // namespace rehome
