#include "core/agent/live_cut.h"

#include "core/agent/role_caller.h"
#include "core/protocol/deadlines.h"
#include "core/protocol/transitions.h"
#include "sdk/cpp/types/report.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// However short `outage` is set, a store gets this long to answer.
constexpr Duration least_store_patience = 2s;
// A landing that takes less has no pulse, and the source does not look for one.
constexpr Duration quick_landing = 1s;

const Deadlines& deadlines_of(const Task& task) { return task.wiring().config().moves.deadlines; }

bool is_landing(const Record& record) { return properties(record.state()).pause == Side::target; }

constexpr Duration longest_silence = 500ms;

Result<bool> await_report(Context& context, const ObjectAddress& address, Duration longest) {
  for (const Deadline patience(longest);;) {
    const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
    if (!stored || !properties(TRY(from_document<Report>(stored->bytes, address.key)).state).is_before_stop())
      return true;
    if (patience.passed()) return false;
    TRY(context.call(hooks::store_wait, {address.store, address.key, stored->version, patience.left()}));
  }
}

}  // namespace

bool CutWatch::is_watched(const Record& record) const {
  if (!record.move || !goes_back_by_itself(*record.move)) return false;
  return is_in_pause(record, box_) || (is_landing(record) && record.move->source == box_);
}

void CutWatch::follow(const Task& task, const Record& record) {
  stores_.set_patience(may_keep_app_waiting(record, box_)
                           ? std::optional(std::max(deadlines_of(task).outage, least_store_patience))
                           : std::nullopt);
  const std::optional<MoveId> move = record.move ? std::optional(record.move->id) : std::nullopt;
  const int64_t given_up = cuts_given_up(record);
  if (move != move_ || record.state() != state_ || given_up != cuts_given_up_) {
    has_only_stopped_ = move == move_ && state_ == State::preparing && record.state() == State::stopping;
    move_ = move;
    state_ = record.state();
    cuts_given_up_ = given_up;
    held_up_.reset();
    // The source has nothing to do but to wait.
    if (!is_landing(record) || record.move->source != box_) return;
  }
  if (held_up_ || !is_watched(record)) return;
  held_up_.emplace();
  silence_before_ = stores_.longest_silence();
}

bool CutWatch::has_stalled(Task& task, const Record& record) {
  if (!held_up_ || !is_watched(record)) return false;
  if (is_landing(record) && record.move->source == box_ &&
      held_up_->elapsed() >= std::min(quick_landing, deadlines_of(task).stall)) {
    const std::optional<StoredBytes> pulse =
        get_bytes(task, keys::progress(record.host, record.move->id.str(), record.move->target))
            .value_or(std::nullopt);
    const bool is_of_landing =
        pulse &&
        properties(from_document<Progress>(pulse->bytes, "").value_or(Progress()).state).is_past_cut();
    if (is_of_landing && std::exchange(last_pulse_, pulse->version) != pulse->version) {
      held_up_.emplace();
      silence_before_ = 0ms;
    }
  }
  return time_left(task) == 0ms;
}

Duration CutWatch::time_left(const Task& task) const {
  if (!held_up_) return Task::no_deadline;
  return std::max(0ms, deadlines_of(task).stall - held_up_->elapsed() - silence_before_);
}

bool CutWatch::may_prepare_again(const Record& record) const {
  return has_only_stopped_ && record.state() == State::stopping && cuts_given_up(record) < most_cuts_given_up;
}

bool await_watching_target(Context& context, const Record& record, Duration patience) {
  const Move& move = record.move.value();
  const ObjectAddress report = keys::report(record.host, move.id.str(), name_of(Part::target), move.target);
  return await_report(context, report, patience).value_or(true);
}

void stand_aside(Context& context, RecordCursor& cursor) {
  const Deadline patience(longest_silence);
  const auto is_targets_turn = [&] {
    const StateProperties& state = properties(cursor.record() ? cursor.record()->state() : State::none);
    return state.target_holds() && !state.is_committed();
  };
  while (is_targets_turn() && cursor.await_change(context, patience.left()).value_or(false)) {
  }
}

}  // namespace rehome
