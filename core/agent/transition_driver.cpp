#include "core/agent/transition_driver.h"

#include "core/agent/stub_safety.h"
#include "core/host/arming.h"
#include "core/notify/events.h"
#include "core/notify/rules.h"
#include "core/protocol/gates.h"
#include "core/protocol/move_lock.h"
#include "core/protocol/status.h"
#include "core/protocol/stub_rules.h"
#include "core/protocol/transitions.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

// The record that closes a move also cancels this box's turn, and that must not leave the slot taken.
void free_slot_uninterrupted(Task& task, const MoveId& move) {
  Task uninterrupted(task.wiring());
  Task bounded(uninterrupted, 5s);
  free_slot(bounded, move);
}

// Returns a live move's evidence without the fleet entries.
Result<Evidence> gather_reports(Task& task, const Record& record) {
  const Move& move = record.move.value();
  Evidence evidence{record, task.now(), task.wiring().config().box.silent_after};
  for (const auto& [part, box] :
       {std::pair{Part::source, move.source}, {Part::sealer, move.source}, {Part::target, move.target}}) {
    if (std::optional<Report> report = TRY(read_report(task, record.host, move.id.str(), part, box)))
      evidence.reports.push_back(std::move(*report));
  }
  return evidence;
}

}  // namespace

const Deadlines& deadlines_of(const Task& task) { return task.wiring().config().moves.deadlines; }

bool is_stuck_on(const Record& record, const BoxName& box) {
  if (!record.move || !record.move->stuck) return false;
  const auto mark = std::find_if(record.history.rbegin(), record.history.rend(),
                                 [](const Event& event) { return event.step == Step::stuck; });
  return mark != record.history.rend() && mark->by == box.str();
}

Duration TransitionDriver::time_left(const Task& task) {
  const std::optional<MoveClock::Limit> limit =
      clock_.nearest_limit(cursor_.record().value(), deadlines_of(task));
  return limit ? limit->left : Task::no_deadline;
}

Result<bool> TransitionDriver::enforce_limits(Task& task) {
  const Record& record = cursor_.record().value();
  const Move& move = record.move.value();
  if (is_stuck_on(record, services_.box.name)) services_.paging.raise(stuck_alert(record));
  if (const auto orphan = stuck_alert_of_lost_box(record)) services_.paging.raise_resolved(*orphan);
  if (move.state == State::preparing && (!move.stubs.empty() || !stubs_of(task.wiring()).empty())) {
    if (const Status allowed = check_stubs_allow_move(task, record); !allowed)
      return abort(task, allowed.error().reason).map([] { return true; });
  }
  const std::optional<MoveClock::Limit> limit = clock_.nearest_limit(record, deadlines_of(task));
  if (!limit || limit->left > 0ms) return false;
  return abort(task, limit->reason + cause_of_waiting(task)).map([] { return true; });
}

std::string TransitionDriver::cause_of_waiting(Task& task) {
  std::vector<Report> reports = reporter_.newest();
  const auto waits = [](const Report& report) { return !report.findings.reason.empty(); };
  if (std::ranges::none_of(reports, waits))
    reports =
        gather_evidence(task, task.wiring().config(), cursor_.record().value()).value_or(Evidence()).reports;
  const auto found = std::ranges::find_if(reports, waits);
  return found == reports.end() ? "" : text(", as on box {}, {}", found->box, found->findings.reason);
}

Result<bool> TransitionDriver::advance(Task& task, Actor actor, const std::optional<Proposal>& proposal) {
  const std::optional<Transition> step =
      proposal ? TRY(check_proposal(task, actor, *proposal)) : TRY(pass_gate(task, actor));
  if (step) TRY(take(task, *step));
  return step.has_value();
}

Result<std::optional<Transition>> TransitionDriver::check_proposal(Task& task, Actor actor,
                                                                   const Proposal& proposal) {
  const Move& move = cursor_.record()->move.value();
  if (proposal.step == Step::stuck && move.stuck) return std::nullopt;
  // A role may only report on its own work. Steps that have a gate are for the core to take.
  if (proposal.step == automatic_step(move, actor) || proposal.step == Step::start ||
      (proposal.step == Step::abort && !aborts_automatically(move)))
    return failure(Code::forbidden, "the {} may not propose the step {}", actor, proposal.step);
  Transition step = make_transition(task, proposal.step, actor);
  step.move.seal = proposal.seal;
  step.move.stuck = step.move.reason = proposal.reason;
  step.move.warning = proposal.warning;
  step.move.upgrade = proposal.upgrade;
  return step;
}

Result<std::optional<Transition>> TransitionDriver::pass_gate(Task& task, Actor actor) {
  const Record& record = cursor_.record().value();
  if (!automatic_step(*record.move, actor)) return std::nullopt;
  // Fleet entries are large, and only the gate before the cut depends on them. So a drain's many live moves
  // read them once, when nothing else keeps that gate closed.
  if (record.move->shares_trial && record.move->mode == Mode::live && !gate_checks_seal(record.state())) {
    const std::optional<Transition> step = pass_gate(TRY(gather_reports(task, record)), actor);
    if (!step || record.state() != State::preparing) return step;
  }
  return pass_gate(TRY(gather_evidence(task, task.wiring().config(), record)), actor);
}

std::optional<Transition> TransitionDriver::pass_gate(const Evidence& evidence, Actor actor) const {
  const std::optional<Step> step = automatic_step(evidence.move(), actor);
  if (!step || objection_to_advancing(evidence)) return std::nullopt;
  return transition_for(*step, actor, evidence, services_.box.name.str());
}

Transition TransitionDriver::make_transition(Task& task, Step step, Actor actor) const {
  const Record& record = cursor_.record().value();
  Transition made{step, actor, record.incarnation, record.move.value(), services_.box.name.str(), task.now()};
  add_stubs(made.move.stubs, stubs_for_app(stubs_of(task.wiring()), record.app));
  return made;
}

Status TransitionDriver::abort(Task& task, const std::string& reason) {
  const bool is_handover = cursor_.record()->move.value().from_eviction;
  Transition step = make_transition(task, Step::abort, is_handover ? Actor::target : Actor::watcher);
  step.move.reason = reason;
  task.log(Level::warning, text("{}: the move goes back: {}", cursor_.record()->host, reason));
  return take(task, step);
}

Status TransitionDriver::take(Task& task, const Transition& step) {
  TRY(take_unannounced(task, step));
  return reporter_.flush(task);
}

Status TransitionDriver::take_unannounced(Task& task, const Transition& step) {
  const MoveId move = cursor_.record()->move.value().id;
  TRY(cursor_.take(step));
  TRY(write(task));
  if (const Record& record = cursor_.record().value(); !record.move && record.history.back().by == step.by)
    free_slot_uninterrupted(task, move);
  return {};
}

Status TransitionDriver::write(Task& task) {
  reporter_.add(TRY(cursor_.write(task)));
  return {};
}

// A box that crashed just after closing the move has neither freed the slot nor logged the event.
void TransitionDriver::clean_up_last_move(Task& task, const Record& record) {
  const bool was_live = !record.history.empty() && record.history.front().to == State::preparing;
  if (!record.last || std::exchange(cleaned_up_, record.last->id) == record.last->id) return;
  free_slot_uninterrupted(task, record.last->id);
  static_cast<void>(reporter_.remove_reports(task, record.last->id.str()));
  // A relocation has no sealer to remove its seal. After an error, `rehome prune` finds it.
  if (record.last->from_eviction)
    static_cast<void>(task.call(hooks::store_remove, keys::seal(record.host, record.last->id)));
  if (record.move || !(was_live || record.last->from_eviction)) return;
  for (const Event& event : unlogged_events(task, record).value_or(std::vector<Event>())) {
    if (event.by == services_.box.name.str()) services_.events.log_event(event);
  }
}

}  // namespace rehome
