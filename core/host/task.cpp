#include "core/host/task.h"

#include <algorithm>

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
      store_deadline_(whole.store_deadline_),
      store_(whole.store_),
      subject_(whole.subject_) {}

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

void Task::note_subject_of(const Value& args) {
  const Value& moment = args["moment"].is_null() ? args : args["moment"];
  const Value& record = args["record"];
  const Value& instance = args["instance"];
  const auto first_of = [](std::initializer_list<const Value*> values, const std::string& otherwise) {
    const auto* const found =
        std::ranges::find_if(values, [](const Value* each) { return !each->as_string().empty(); });
    return found != values.end() ? (*found)->as_string() : otherwise;
  };
  std::string host = first_of({&moment["host"], &record["host"], &instance["host"]}, "");
  if (host.empty()) return;
  const CallSubject known = subject_ && subject_->host == host ? *subject_ : CallSubject();
  set_subject({std::move(host),
               first_of({&moment["app"], &record["app"], &instance["app"]["name"]}, known.app),
               first_of({&moment["move"], &record["move"]["id"]}, known.move),
               // A hook's own `dir` may be a staging directory.
               first_of({&instance["dir"]}, known.dir.empty() ? moment["dir"].as_string() : known.dir)});
}

HookReply Task::call_next(const Value& args, const Streams& streams, Duration timeout) {
  Task bounded(*this, timeout);
  HookReply reply{next_(bounded, args, streams), bounded.stubbed_answers() > 0};
  if (reply.stubbed) note_stubbed_answer();
  return reply;
}

HostServices services_of(Task& task) {
  HostServices services{
      .time_left = [&task] { return task.time_left(); },
      .log = [&task](Level level, std::string_view message) { task.log(level, message); },
      .is_wired = [&task](std::string_view hook) { return task.wiring().is_wired(hook); },
      .invoke =
          [&task](std::string_view hook, const Value& args, const Streams& streams, Duration timeout) {
            // A role that calls its own hook can only mean the provider behind it.
            if (task.has_next() && task.hook()->is(trait::role) && hook == task.hook()->name)
              return task.call_next(args, streams, timeout);
            return task.wiring().dispatch(task, hook, args, streams, timeout);
          }};
  if (task.has_next()) services.next = std::bind_front(&Task::call_next, &task);
  return services;
}

}  // namespace rehome
