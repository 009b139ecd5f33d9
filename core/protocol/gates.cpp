#include "core/protocol/gates.h"

#include <algorithm>
#include <cstdlib>

#include "core/protocol/stub_rules.h"
#include "core/protocol/transitions.h"

namespace rehome {
namespace {

using Objection = std::optional<Refusal>;
// One condition of a gate. It returns nothing if it holds, and otherwise the refusal to show the operator.
// `conditions_for_leaving`, below, lists the conditions of each state.
using Condition = Objection (*)(const Evidence&);

Objection objection_if_stale(const Evidence& evidence, const Report& report) {
  if (evidence.is_fresh(report)) return std::nullopt;
  return refusal(RefusalCode::report_stale,
                 "the {}'s report from {} is older than {}; check that its agent runs and its clock is right",
                 report.role, report.box, format_duration(evidence.silent_after));
}

Objection not_stopped(const Evidence& evidence, const BoxName& box) {
  return Refusal(RefusalCode::not_stopped,
                 with_box_status(text("{} has not proven the stop", box), evidence, Part::source, box));
}

// The holder of an offline move does not stop the app while the target's checks fail. The holder's own report
// shows that only later, so this condition takes the reason from the target's report.
Objection target_has_no_objection(const Evidence& evidence) {
  const Move& move = evidence.move();
  const Report* source = evidence.report(Part::source, move.source);
  const Report* target = evidence.report(Part::target, move.target);
  const bool is_past_checks =
      source != nullptr && (source->findings.held || source->findings.phase == Phase::failed);
  if (is_past_checks || target == nullptr || target->findings.reason.empty()) return std::nullopt;
  return Refusal(RefusalCode::not_stopped, with_box_status(text("{} has not passed its checks", move.target),
                                                           evidence, Part::target, move.target));
}

Objection sources_are_fenced(const Evidence& evidence) {
  for (const BoxName& box : remaining_sources(evidence)) {
    const Report* report = evidence.report(Part::source, box);
    if (report == nullptr) return not_stopped(evidence, box);
    if (Objection objection = objection_if_stale(evidence, *report)) return objection;
    if (!report->findings.held || !report->findings.fenced) return not_stopped(evidence, box);
  }
  return std::nullopt;
}

// This condition, and every other that dereferences a source's report, must come after one that has found the
// report, such as `sources_are_fenced`.
Objection stop_is_proven(const Evidence& evidence) {
  for (const BoxName& box : remaining_sources(evidence)) {
    if (!evidence.report(Part::source, box)->findings.stopped) return not_stopped(evidence, box);
  }
  return std::nullopt;
}

Objection nothing_is_left_running(const Evidence& evidence) {
  for (const BoxName& box : remaining_sources(evidence)) {
    const Findings& found = evidence.report(Part::source, box)->findings;
    if (found.process_left || found.unfinished) {
      const char* what =
          found.process_left ? "a process at the instance's data" : "an unfinished file operation";
      return Refusal(RefusalCode::process_left,
                     with_box_status(text("{} has {}", box, what), evidence, Part::source, box));
    }
  }
  return std::nullopt;
}

Objection no_source_serves(const Evidence& evidence) {
  for (const BoxName& box : remaining_sources(evidence)) {
    if (const auto broken = evidence.fleet.unreadable.find(box); broken != evidence.fleet.unreadable.end()) {
      return Refusal(Error{Outcome::fail, Code::corrupt, broken->second});
    }
    const FleetEntry* entry = evidence.fleet.find(box);
    if (entry == nullptr || entry->served(evidence.record.host) != nullptr) {
      return refusal(RefusalCode::not_stopped,
                     "the fleet entry of {} does not yet show that it has let {} go; wait for it", box,
                     evidence.record.host);
    }
  }
  return std::nullopt;
}

Objection data_is_on_one_box(const Evidence& evidence) {
  const std::vector<BoxName> boxes = boxes_with_data(evidence);
  if (boxes.size() <= 1) return std::nullopt;
  return refusal(RefusalCode::data_on_several_boxes,
                 "{} all have data at the paths of {}; move it aside on each but the holder, {}, or abort",
                 join(boxes), evidence.record.host, evidence.move().source);
}

Objection seal_is_valid(const Evidence& evidence) {
  if (!evidence.seal_problem) return std::nullopt;
  return refusal(RefusalCode::seal_invalid, "{}; run `rehome move abort {}` and move again",
                 *evidence.seal_problem, evidence.record.host);
}

Objection tombstone_is_in_place(const Evidence& evidence) {
  const BoxName& sealer = evidence.move().sealer.value();
  if (evidence.move().is_lost(sealer)) return std::nullopt;
  const Report* report = evidence.report(Part::sealer, sealer);
  if (Objection objection = report != nullptr ? objection_if_stale(evidence, *report) : std::nullopt)
    return objection;
  if (report != nullptr && report->findings.tombstone == evidence.move().id) return std::nullopt;
  return Refusal(RefusalCode::tombstone_missing,
                 with_box_status(text("{} does not show this move's tombstone", sealer), evidence,
                                 Part::sealer, sealer));
}

// Must come after `tombstone_is_in_place`, which has found the sealer's report.
Objection source_data_is_as_sealed(const Evidence& evidence) {
  const BoxName& sealer = evidence.move().sealer.value();
  if (evidence.move().is_lost(sealer)) return std::nullopt;
  for (const Item& item : evidence.report(Part::sealer, sealer)->findings.items) {
    if (item.passes()) continue;
    return refusal(RefusalCode::items_not_ok, "the item {} is not ok on {}: {}", item.id, sealer,
                   item.detail);
  }
  return std::nullopt;
}

Objection landing_items_pass(const Evidence& evidence) {
  const BoxName& target = evidence.move().target;
  const Report* report = evidence.report(Part::target, target);
  if (Objection objection = report != nullptr ? objection_if_stale(evidence, *report) : std::nullopt)
    return objection;
  std::vector<std::string> unmet;
  unmet.reserve(landing_items.size());
  for (const ItemInfo* item : landing_items) unmet.emplace_back(item->id);
  for (const Item& item : report != nullptr ? report->findings.items : std::vector<Item>()) {
    std::erase(unmet, item.id);
    if (!item.passes()) unmet.push_back(item.id);
  }
  // If the latest revision has no event, it was a change of settings. A report on an older revision has not
  // checked the new settings, so its launch items do not count.
  const Record& record = evidence.record;
  if (unmet.empty() && !record.history.empty() && record.history.back().revision < record.revision &&
      report->revision < record.revision) {
    for (const ItemInfo* item : landing_items) {
      if (item->subject == ItemSubject::launch) unmet.emplace_back(item->id);
    }
  }
  if (unmet.empty()) return std::nullopt;
  return Refusal(RefusalCode::items_not_ok,
                 with_box_status(text("{} has items that are not ok ({})", target, join(unmet)), evidence,
                                 Part::target, target));
}

// Holds if the box is lost, or reports `phase` with no file operation unfinished. `action` completes the
// sentence "BOX has not yet ...".
Objection has_reached(const Evidence& evidence, Part role, const BoxName& box, Phase phase,
                      std::string_view action) {
  if (evidence.move().is_lost(box)) return std::nullopt;
  const Report* report = evidence.report(role, box);
  if (report != nullptr && report->findings.phase == phase && !report->findings.unfinished)
    return std::nullopt;
  return Refusal(RefusalCode::not_settled,
                 with_box_status(text("{} has not yet {}", box, action), evidence, role, box));
}

Objection sources_have_reached(const Evidence& evidence, Phase phase, std::string_view action) {
  for (const BoxName& box : remaining_sources(evidence)) {
    if (Objection objection = has_reached(evidence, Part::source, box, phase, action)) return objection;
  }
  return std::nullopt;
}

Objection sealer_has_reached(const Evidence& evidence, Phase phase) {
  const std::optional<BoxName>& sealer = evidence.move().sealer;
  return sealer ? has_reached(evidence, Part::sealer, *sealer, phase, "lifted the tombstone") : std::nullopt;
}

Objection target_has_opened(const Evidence& evidence) {
  return has_reached(evidence, Part::target, evidence.move().target, Phase::opened, "opened");
}
// Returns the target's fleet entry if an open offline move is waiting for the app to stay up, and otherwise
// null. The move does not wait for a silent target, whose entry says nothing about the app.
const FleetEntry* target_with_unsteady_app(const Evidence& evidence) {
  const Move& move = evidence.move();
  const FleetEntry* target = evidence.fleet.find(move.target);
  if (move.mode != Mode::offline || move.state != State::open || evidence.record.wish != Wish::running ||
      move.is_lost(move.target) || target == nullptr ||
      !target->is_fresh(evidence.now, evidence.silent_after))
    return nullptr;
  const Report* report = evidence.report(Part::target, move.target);
  if (report != nullptr && report->findings.asleep) return nullptr;
  const ServedHost* served = target->served(evidence.record.host);
  return served == nullptr || !served->running || served->soaking ? target : nullptr;
}
Objection app_stays_up(const Evidence& evidence) {
  const FleetEntry* target = target_with_unsteady_app(evidence);
  if (target == nullptr) return std::nullopt;
  const HostName& host = evidence.record.host;
  if (!is_app_down_on_target(evidence))
    return refusal(RefusalCode::not_settled, "the app has not yet stayed up on {}; wait for it", target->box);
  return refusal(RefusalCode::not_settled,
                 "the app does not stay up on {}: {}; mend that, or finish without the app after `rehome "
                 "instance stop {}`",
                 target->box, target->served(host)->problem, host);
}
Objection sources_have_parked(const Evidence& evidence) {
  return sources_have_reached(evidence, Phase::parked, "parked its copy");
}
// The move's result is the only place where an operator learns what stayed behind, so each entry needs a path
// and a reason.
Objection left_paths_are_named(const Evidence& evidence) {
  const auto is_unnamed = [](const LeftBehind& left) { return left.path.empty() || left.reason.empty(); };
  for (const BoxName& box : remaining_sources(evidence)) {
    if (std::ranges::none_of(evidence.report(Part::source, box)->findings.left, is_unnamed)) continue;
    return refusal(RefusalCode::not_settled,
                   "{} reports that something stays behind, but not its path or not the reason; mend the "
                   "plugin that serves `source` there",
                   box);
  }
  return std::nullopt;
}
Objection sources_are_gone(const Evidence& evidence) {
  return sources_have_reached(evidence, Phase::gone, "deleted its row");
}
Objection sources_have_reverted(const Evidence& evidence) {
  return sources_have_reached(evidence, Phase::reverted, "reverted");
}
Objection tombstone_is_lifted(const Evidence& evidence) {
  return sealer_has_reached(evidence, Phase::lifted);
}
Objection sealer_has_reverted(const Evidence& evidence) {
  return sealer_has_reached(evidence, Phase::reverted);
}

Objection audit_is_equal(const Evidence& evidence) {
  const Move& move = evidence.move();
  const Report* report = evidence.report(Part::sealer, move.source);
  if (move.difference_accepted || move.is_lost(move.source) || (report != nullptr && has_audited(*report)))
    return std::nullopt;
  return Refusal(RefusalCode::not_settled,
                 with_box_status(text("{} has not yet audited its copy", move.source), evidence, Part::sealer,
                                 move.source));
}

Objection sources_have_recovered(const Evidence& evidence) {
  for (const BoxName& box : remaining_sources(evidence)) {
    const Phase phase = box == evidence.move().source ? Phase::recovered : Phase::reverted;
    if (Objection objection = has_reached(evidence, Part::source, box, phase, name_of(phase)))
      return objection;
  }
  return std::nullopt;
}

Objection target_has_cleaned(const Evidence& evidence) {
  return has_reached(evidence, Part::target, evidence.move().target, Phase::cleaned, "cleaned up");
}

// The source cannot recover until the target has released the instance. This condition comes first, so that
// the status names the target as the cause of the wait.
Objection target_has_released(const Evidence& evidence) {
  const Move& move = evidence.move();
  const Report* report = evidence.report(Part::target, move.target);
  const bool has_let_go = report != nullptr && std::ranges::count(std::array{Phase::released, Phase::returned,
                                                                             Phase::cleaning, Phase::cleaned},
                                                                  report->findings.phase) > 0;
  if (has_let_go || move.rollback.value().recovered || move.is_lost(move.target)) return std::nullopt;
  return Refusal(RefusalCode::not_settled,
                 with_box_status(text("{} has not yet stopped the app and returned its writes", move.target),
                                 evidence, Part::target, move.target));
}

// Always objects. It is for states that a role leaves by proposing the step itself, and for the checks of a
// cut. For any role but the target it names the sealer, which in a live move is the source.
Objection still_working(const Evidence& evidence, Part role, std::string_view action) {
  const BoxName& box = role == Part::target ? evidence.move().target : evidence.move().sealer.value();
  return Refusal(RefusalCode::wrong_state,
                 with_box_status(text("{} has not yet {}", box, action), evidence, role, box));
}

Objection sealer_is_at_work(const Evidence& evidence) {
  return still_working(evidence, Part::sealer, "sealed");
}
Objection target_is_at_work(const Evidence& evidence) {
  return still_working(evidence, Part::target, "landed");
}
Objection target_is_probing(const Evidence& evidence) {
  return still_working(evidence, Part::target, "proven the app healthy");
}

// Checks the stubs and roles again before the cut, so that the app is not stopped for a move that could not
// finish or could not roll back.
Objection roles_are_still_armed(const Evidence& evidence) {
  const Move& move = evidence.move();
  const std::vector<Refusal> stubbed = objections_to_stubs(evidence.fleet, evidence.record.app, move);
  if (!stubbed.empty()) return stubbed.front();
  for (const auto& [box, role] : {std::pair{move.source, "sealer"},
                                  {move.source, "rollback"},
                                  {move.target, "landing"},
                                  {move.target, "rollback"}}) {
    const FleetEntry* entry = evidence.fleet.find(box);
    if (entry == nullptr || !entry->roles.contains(role) || entry->roles.at(role).armed) continue;
    return refusal(RefusalCode::not_armed, "the role {} is not armed on box {}, for want of {}", role, box,
                   join(entry->roles.at(role).missing));
  }
  return std::nullopt;
}

// The cut may begin once the source has passed its checks, and the target has applied every round that was
// sent.
Objection all_are_ready_to_cut(const Evidence& evidence) {
  const Move& move = evidence.move();
  const Report* source = evidence.report(Part::source, move.source);
  const Report* sealer = evidence.report(Part::sealer, move.source);
  const Report* target = evidence.report(Part::target, move.target);
  const bool is_checked = source != nullptr && source->findings.reason.empty();
  if (!is_checked) return still_working(evidence, Part::source, "cleared the cut");
  if (sealer == nullptr || sealer->findings.staged == 0 || !sealer->findings.reason.empty())
    return still_working(evidence, Part::sealer, "sent a round");
  if (target == nullptr || !target->findings.ready || target->findings.staged != sealer->findings.staged)
    return still_working(evidence, Part::target, "caught up");
  if (Objection objection = objection_if_stale(evidence, *target)) return objection;
  if (!sealer->findings.ready) return still_working(evidence, Part::sealer, "sent enough rounds");
  return source->findings.ready ? std::nullopt : still_working(evidence, Part::source, "cleared the cut");
}

// The gate of each state: the conditions for leaving it forwards, in the order in which they are checked.
//
// The switch has no default, so a new state does not compile until it has a case. An empty list is a gate
// that is always open. In a live move's pause, an agent checks the gate against its own reports only, to keep
// store reads out of the pause. So those gates are shorter, and rely on the record and the seal for the other
// box.
std::vector<Condition> conditions_for_leaving(State state, Mode mode) {
  const bool is_live = mode == Mode::live;
  switch (state) {
    case State::none:  // See start_gate.h.
      return {};
    case State::preparing:
      if (is_live) return {roles_are_still_armed, all_are_ready_to_cut};
      return {};
    case State::stopping:
      if (is_live) return {sources_are_fenced, stop_is_proven};
      return {target_has_no_objection, sources_are_fenced, stop_is_proven, no_source_serves,
              data_is_on_one_box};
    case State::sealing:
      return {sealer_is_at_work};
    case State::sealed:
      return {seal_is_valid, sources_are_fenced, nothing_is_left_running, stop_is_proven};
    case State::landing:
      return {target_is_at_work};
    case State::landed:
      if (is_live) return {landing_items_pass};
      return {sources_are_fenced, nothing_is_left_running,  stop_is_proven,    tombstone_is_in_place,
              seal_is_valid,      source_data_is_as_sealed, landing_items_pass};
    case State::probing:
      if (is_live) return {target_is_probing};
      return {};
    case State::open:
      if (is_live) return {target_has_opened, audit_is_equal, sources_have_parked, left_paths_are_named};
      return {target_has_opened, sources_have_parked, left_paths_are_named, app_stays_up};
    case State::finishing:
      return {tombstone_is_lifted, sources_are_gone};
    case State::reverting:
      return {sealer_has_reverted, sources_have_reverted};
    case State::rolling_back:
      return {target_has_released, sources_have_recovered, sealer_has_reverted, target_has_cleaned};
  }
  std::abort();  // Not a State.
}

Objection objection_to_abort(const Record& record) {
  const StateProperties& state = properties(record.state());
  if (state.target_may_have_run && !state.is_decided() && !can_abort(*record.move)) {
    return refusal(RefusalCode::wrong_state,
                   "{} may have taken writes on {}, and its source is lost; let the move finish", record.host,
                   record.holder);
  }
  if (!state.is_committed()) return std::nullopt;
  return refusal(RefusalCode::already_open,
                 "{} is already open on {}; finish this move, and then move it back", record.host,
                 record.holder);
}

}  // namespace

std::string with_box_status(const std::string& sentence, const Evidence& evidence, Part role,
                            const BoxName& box) {
  const Report* report = evidence.report(role, box);
  const FleetEntry* entry = evidence.fleet.find(box);
  if (entry == nullptr || entry->is_silent(evidence.now, evidence.silent_after)) {
    return text("{}, and is silent; start its agent, or see `rehome move resolve --help`", sentence);
  }
  if (entry->signed_off) return text("{}, and its agent has ended; start it", sentence);
  if (report != nullptr && report->state == evidence.record.state() && !report->findings.reason.empty())
    return text("{}: {}", sentence, report->findings.reason);
  return sentence + "; wait for it";
}

std::optional<Verb> next_verb(const Record& record) {
  if (!record.move) return std::nullopt;
  const Move& move = *record.move;
  for (const Verb verb : {Verb::seal, Verb::flip, Verb::open, Verb::finish}) {
    if (may_take_step(move, step_of_verb(verb), Actor::person)) return verb;
  }
  if (move.mode == Mode::live || properties(move.state).goes_back()) return std::nullopt;
  // A box has the next step. The operator's `flip` follows the source's work, and `open` the target's.
  return properties(move.state).pause == Side::source ? Verb::flip : Verb::open;
}

bool gate_checks_seal(State state) {
  return std::ranges::any_of(std::array{Mode::offline, Mode::live}, [&](Mode mode) {
    return std::ranges::count(conditions_for_leaving(state, mode), &seal_is_valid) > 0;
  });
}

std::optional<Refusal> objection_to_verb(Verb verb, const Evidence& evidence) {
  const Record& record = evidence.record;
  if (!record.move) {
    return refusal(RefusalCode::no_move, "{} is not moving; begin with `rehome move start`", record.host);
  }
  if (verb == Verb::abort) return objection_to_abort(record);
  if (const std::optional<Verb> next = next_verb(record); next != verb) {
    return refusal(RefusalCode::wrong_state, "{} does not apply while the move of {} is in state {}; {}",
                   verb, record.host, record.state(),
                   next ? text("the next step is `rehome move {} {}`", *next, record.host)
                        : "its agents go on by themselves");
  }
  return objection_to_advancing(evidence);
}

std::optional<Refusal> objection_to_advancing(const Evidence& evidence) {
  const Move& move = evidence.move();
  if (move.stuck) {
    return refusal(RefusalCode::not_settled, "the move is stuck; see `rehome move resolve --help`");
  }
  for (const Condition condition : conditions_for_leaving(move.state, move.mode)) {
    if (Objection objection = condition(evidence)) return objection;
  }
  return std::nullopt;
}

bool is_app_down_on_target(const Evidence& evidence) {
  const FleetEntry* target = target_with_unsteady_app(evidence);
  const ServedHost* served = target != nullptr ? target->served(evidence.record.host) : nullptr;
  return served != nullptr && !served->problem.empty();
}

}  // namespace rehome
