#include "core/agent/transition_driver.h"

#include "core/agent/live_cut.h"
#include "core/agent/role_caller.h"
#include "core/agent/stub_safety.h"
#include "core/host/stubs.h"
#include "core/notify/events.h"
#include "core/notify/rules.h"
#include "core/protocol/gates.h"
#include "core/protocol/move_lock.h"
#include "core/protocol/status.h"
#include "core/protocol/steps.h"
#include "core/protocol/stub_rules.h"

namespace rehome {
namespace {

const Deadlines& deadlines_of(const Task& task) { return task.wiring().config().moves.deadlines; }

// The record that shows the move closed interrupts this box's turn, which must not leave the slot taken.
void free_slot_uninterrupted(Task& task, const MoveId& move) {
  Task uninterrupted(task.wiring());
  Task bounded(uninterrupted, 5s);
  free_slot(bounded, move);
}

}  // namespace

Duration TransitionDriver::time_left(const Task& task) {
  const std::optional<MoveClock::Limit> limit = clock_.limit_of(cursor_.record().value(), deadlines_of(task));
  return limit ? limit->left : Task::no_deadline;
}

Result<bool> TransitionDriver::enforce_limits(Task& task) {
  const Record& record = cursor_.record().value();
  const Move& move = record.move.value();
  if (is_stuck_on(record, services_.box.name)) services_.paging.raise(stuck_alert(record));
  if (const auto orphan = lost_boxs_stuck_alert(record)) services_.paging.raise_resolved(*orphan);
  if (move.state == State::preparing && (!move.stubs.empty() || !stubs_of(task.wiring()).empty())) {
    if (const Status allowed = check_stubs_allow_move(task, record); !allowed)
      return abort(task, allowed.error().reason);
  }
  const std::optional<MoveClock::Limit> limit = clock_.limit_of(record, deadlines_of(task));
  if (!limit || limit->left > 0ms) return false;
  return abort(task, with_cause(task, limit->reason));
}

std::string TransitionDriver::with_cause(Task& task, const std::string& reason) {
  std::vector<Report> reports = reporter_.newest();
  const auto waits = [](const Report& report) { return !report.findings.reason.empty(); };
  if (std::ranges::none_of(reports, waits))
    reports =
        gather_evidence(task, task.wiring().config(), cursor_.record().value()).value_or(Evidence()).reports;
  const auto found = std::ranges::find_if(reports, waits);
  return found == reports.end() ? reason
                                : text("{}, as on box {}, {}", reason, found->box, found->findings.reason);
}

Result<bool> TransitionDriver::end_stalled_cut(Task& task, bool may_prepare_again) {
  const Record& record = cursor_.record().value();
  const std::string stalled =
      text("the cut made no progress for {} in state {}, which moves.deadlines.stall allows",
           format_duration(deadlines_of(task).stall), record.state());
  const std::string reason = with_cause(task, stalled);
  const bool awaits_target = reason == stalled && record.holder != services_.box.name;
  return give_up_cut(
      task, awaits_target ? text("{}, as box {} gave no sign of life", stalled, record.holder) : reason,
      may_prepare_again);
}

Result<bool> TransitionDriver::give_up_cut(Task& task, const std::string& reason, bool may_prepare_again) {
  if (!may_prepare_again) return abort(task, reason);
  task.log(Level::warning,
           text("{}: the cut is put off, and the app serves here: {}", cursor_.record()->host, reason));
  TRY(cursor_.take(transition(task, Step::start, Actor::source)));
  TRY(write(task));
  return true;
}

Result<bool> TransitionDriver::steer(Task& task, const Report& report,
                                     const std::optional<Proposal>& proposal) {
  const Move& move = cursor_.record()->move.value();
  const Actor actor = enum_named<Actor>(name_of(report.role)).value();
  if (report.findings.phase == Phase::failed && goes_back_by_itself(move))
    return abort(task, text("on box {}, {}", report.box, report.findings.reason));
  if (!proposal) {
    const std::optional<Transition> step = TRY(through_gate(task, actor));
    return step ? take(task, *step) : false;
  }
  if (proposal->step == Step::stuck && move.stuck) return false;
  // A role speaks for its own work. The gates are the core's to pass.
  if (proposal->step == unprompted_step(move, actor) || proposal->step == Step::start ||
      (proposal->step == Step::abort && !goes_back_by_itself(move)))
    return failure(Code::forbidden, "the {} may not propose the step {}", actor, proposal->step);
  Transition step = transition(task, proposal->step, actor);
  step.move.seal = proposal->seal;
  step.move.stuck = step.move.reason = proposal->reason;
  step.move.warning = proposal->warning;
  step.move.upgrade = proposal->upgrade;
  return take(task, step);
}

Result<std::optional<Transition>> TransitionDriver::through_gate(Task& task, Actor actor) {
  const Record& record = cursor_.record().value();
  const BoxName& box = services_.box.name;
  const std::optional<Step> step = unprompted_step(*record.move, actor);
  if (!step || clock_.rest_before_cut(record, deadlines_of(task)) > 0ms) return std::nullopt;
  const Evidence evidence = is_in_pause(record, box)
                                ? Evidence{record, task.now(), services_.box.silent_after, reporter_.newest()}
                                : TRY(gather_evidence(task, task.wiring().config(), record));
  if (objection_to_going_on(evidence)) return std::nullopt;
  return transition_for(*step, actor, evidence, box.str());
}

Transition TransitionDriver::transition(Task& task, Step step, Actor actor) const {
  const Record& record = cursor_.record().value();
  Transition made{step, actor, record.incarnation, record.move.value(), services_.box.name.str(), task.now()};
  add_stubs(made.move.stubs, stubs_for_app(stubs_of(task.wiring()), record.app));
  return made;
}

Result<bool> TransitionDriver::abort(Task& task, const std::string& reason) {
  Transition step = transition(task, Step::abort, Actor::watcher);
  step.move.reason = reason;
  task.log(Level::warning, text("{}: the move goes back: {}", cursor_.record()->host, reason));
  return take(task, step);
}

// Nothing that another box does rests on a live move's `sealing`, `sealed` or `landed`, so those are written
// with the step that follows them.
Result<bool> TransitionDriver::take(Task& task, const Transition& step) {
  const Record before = cursor_.record().value();
  TRY(cursor_.take(step));
  const bool can_wait = step.step == Step::seal || step.step == Step::sealed || step.step == Step::landed;
  if (can_wait && before.move->mode == Mode::live) {
    const std::optional<Transition> following = TRY(through_gate(task, step.actor));
    return following ? take(task, *following) : true;
  }
  TRY(write(task));
  const Deadline record_is_writable(services_.heartbeat.write_interval());
  if (const Record& record = cursor_.record().value(); !record.move && record.history.back().by == step.by)
    free_slot_uninterrupted(task, before.move->id);
  // The pause lasts until the app has started.
  if (step.step == Step::probe) return true;
  if (step.step == Step::flip) stand_aside(task, cursor_);
  TRY(reporter_.flush(task));
  if (step.step == Step::cut && cursor_.record()->state() == State::stopping) {
    const bool is_watched =
        await_watching_target(task, before, std::min(deadlines_of(task).stall, Deadlines().stall));
    // Where the store limits writes to one key, the record's next write would otherwise wait in the pause.
    if (!record_is_writable.passed()) std::this_thread::sleep_for(record_is_writable.left());
    // The move may have been aborted meanwhile, and the app is then better left alone.
    TRY(cursor_.read(task));
    if (const Record& record = cursor_.record().value(); !is_watched && record.state() == State::stopping) {
      return give_up_cut(task,
                         text("box {} gave no sign of life when the cut was to begin", before.move->target),
                         cuts_given_up(record) < most_cuts_given_up);
    }
  }
  return true;
}

Status TransitionDriver::write(Task& task) {
  reporter_.add(TRY(cursor_.write(task)));
  return {};
}

// A box that died just after its own write never freed the slot, or logged the event.
void TransitionDriver::clean_up_last_move(Task& task, const Record& record) {
  const bool was_live = !record.history.empty() && record.history.front().to == State::preparing;
  if (!record.last || std::exchange(cleaned_up_, record.last->id) == record.last->id) return;
  free_slot_uninterrupted(task, record.last->id);
  static_cast<void>(reporter_.remove_reports(task, record.last->id.str()));
  if (record.move || !was_live) return;
  for (const Event& event : unlogged_events(task, record).value_or(std::vector<Event>())) {
    if (event.by == services_.box.name.str()) services_.events.log_event(event);
  }
}

}  // namespace rehome
