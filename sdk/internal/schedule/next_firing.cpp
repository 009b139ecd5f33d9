#include "sdk/internal/schedule/next_firing.h"

#include <algorithm>

#include "sdk/internal/schedule/cron.h"

namespace rehome {

Result<Time> next_firing(const Timer& timer, Time now) {
  if (timer.cron.empty()) {
    const Duration every = std::max(timer.every, 1ms);
    return timer.due + every * (std::max(now - timer.due, 0ms) / every + 1);
  }
  Result<Time> next = CronSchedule::parse(timer.cron).and_then([&](const CronSchedule& schedule) {
    return schedule.next(std::max(now, timer.due), timer.time_zone);
  });
  if (!next) next.error().reason = text("the timer {} cannot fire: {}", timer.name, next.error().reason);
  return next;
}

}  // namespace rehome
