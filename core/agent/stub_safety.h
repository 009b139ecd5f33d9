// What the agent does so that a stub neither stops an app in vain nor loses its timers or standby setting.
#pragma once

#include "core/host/task.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {

// Fails if a participant's stubs forbid the record's move. The start gate has asked the same, but a box may
// have been reloaded since. It reads the other participants' fleet entries, so it has no place in a pause.
Status check_stubs_allow_move(Task& task, const Record& record);

// If the target's `report` shows that a stub kept the sealed timers or standby setting out of its registry,
// saves the commands that restore them. Idempotent, and durable on return. Requires the move's lane.
Status save_restore_script(Task& task, const Record& record, const Report& report);
// Names that script for the move's result, if one was saved.
std::optional<LeftBehind> saved_restore_script(const Task& task, const Record& record);

// For a source in a rollback. A target that never landed the timers returns none, and the source would
// replace its own with those. So each such item that the target stubbed is skipped on the source too.
class KeepOwnSchedule final : public Interceptor {
 public:
  // Every other call goes to `next`. Both arguments must outlive this object.
  KeepOwnSchedule(const Move& move, Interceptor& next) : move_(move), next_(next) {}

  HookReply take(const Task& caller, std::string_view hook, const Value& args, const Streams& streams,
                 const Forward& forward) override;

 private:
  const Move& move_;
  Interceptor& next_;
};

}  // namespace rehome
