#include "core/host/task.h"

#include "core/host/store_deadline.h"
#include "core/host/wiring.h"

namespace rehome {

Task::Task(Wiring& wiring, std::stop_token stop) : wiring_(wiring), stop_(std::move(stop)) {}

Task::Task(const Task& whole, Duration timeout)
    : wiring_(whole.wiring_),
      stop_(whole.stop_),
      hook_(whole.hook_),
      deadline_(std::min(timeout, whole.deadline_.left())),
      depth_(whole.depth_),
      interceptor_(whole.interceptor_),
      store_deadline_(whole.store_deadline_) {}

Task::Task(const Task& caller, const HookInfo& hook, Duration timeout) : Task(caller, timeout) {
  hook_ = &hook;
  ++depth_;
}

Result<Value> Task::invoke(const char* hook, const Value& args, const Streams& streams) {
  return wiring_.dispatch(*this, hook, args, streams).result;
}

bool Task::is_wired(const HookInfo& hook) const { return wiring_.is_wired(hook.name); }

Duration Task::time_left() const {
  if (stop_.stop_requested()) return 0ms;
  const std::optional<Duration> shared = store_ ? store_deadline_->left(*store_) : std::nullopt;
  return std::min(deadline_.left(), shared.value_or(no_deadline));
}

void Task::log(Level level, std::string_view message) const { wiring_.log().write(level, message); }

HostServices services_of(Task& task) {
  return {.time_left = [&task] { return task.time_left(); },
          .log = [&task](Level level, std::string_view message) { task.log(level, message); },
          .is_wired = [&task](std::string_view hook) { return task.wiring().is_wired(hook); },
          .invoke =
              [&task](std::string_view hook, const Value& args, const Streams& streams, Duration timeout) {
                return task.wiring().dispatch(task, hook, args, streams, timeout);
              }};
}

}  // namespace rehome
