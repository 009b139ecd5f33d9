// Limits the harm that a stub can do in a move. A stub is a fixed answer that the config wires in place of a
// hook's plugin. With these, RoleRunner and TransitionDriver make sure that a stub neither has an app stopped
// for a move that cannot succeed, nor loses an instance's timers or standby setting.
#pragma once

#include "core/host/task.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {

// Fails with Code::not_wired if a participant's stubs forbid the record's move. The start gate has checked
// the same, but a box may have been reloaded since. It reads the other participants' fleet entries, so do not
// call it in a pause. Requires a move in flight.
Status check_stubs_allow_move(Task& task, const Record& record);

// If the target's `report` shows that a stub kept the sealed timers or standby setting out of its registry,
// saves a script that restores them. Idempotent, and durable on return. The move's lane must still exist.
Status save_restore_script(Task& task, const Record& record, const Report& report);
// Returns the entry for that script in the move's result, if one was saved.
std::optional<LeftBehind> saved_restore_script(const Task& task, const Record& record);

// Protects the source's timers and standby setting in a rollback. A target that never landed the timers
// returns none, and the source would then delete its own. So each such item that the target stubbed is
// skipped on the source too.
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
