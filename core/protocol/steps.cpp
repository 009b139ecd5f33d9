#include "core/protocol/transitions.h"

#include "core/protocol/gates.h"
#include "core/protocol/stub_rules.h"

namespace rehome {
namespace {

std::optional<int64_t> gap_between(const Report* stopped, const Report* resumed) {
  if (stopped == nullptr || resumed == nullptr || !stopped->findings.paused_at || !resumed->resumed_at)
    return std::nullopt;
  return std::max(0ms, *resumed->resumed_at - *stopped->findings.paused_at).count();
}

// The reports go when a move ends, so the move's warning keeps what SQLite found or could not check.
std::string with_database_findings(const Evidence& evidence) {
  std::vector<std::string> warnings{evidence.move().warning};
  if (const Report* target = evidence.report(Part::target, evidence.move().target)) {
    for (const Item& item : target->findings.items) {
      if (item.id == items::db.id && item.status == ItemStatus::ok) warnings.push_back(item.detail);
    }
  }
  std::erase(warnings, "");
  return join(warnings, "; ");
}

}  // namespace

std::vector<LeftBehind> left_behind(const Evidence& evidence) {
  if (properties(evidence.record.state()).goes_back()) return {};
  if (!evidence.move().left.empty()) return evidence.move().left;
  std::vector<LeftBehind> left;
  for (const Report& report : evidence.reports) {
    left.insert(left.end(), report.findings.left.begin(), report.findings.left.end());
  }
  return left;
}

std::optional<int64_t> measured_pause_ms(const Evidence& evidence) {
  const Move& move = evidence.move();
  const Report* source = evidence.report(Part::source, move.source);
  const Report* target = evidence.report(Part::target, move.target);
  // A rollback that turned forward again had a second pause, whose end nobody noted.
  if (move.rollback && move.state != State::rolling_back) return std::nullopt;
  std::optional<int64_t> pause = gap_between(source, target);
  if (properties(move.state).goes_back()) {
    const std::optional<int64_t> back = gap_between(target, source);
    pause = pause && back ? std::max(pause, back) : gap_between(source, source);
  }
  return pause ? pause : move.pause_ms;
}

Transition transition_for(Step step, Actor actor, const Evidence& evidence, const std::string& by) {
  Transition transition{step, actor, evidence.record.incarnation, evidence.move(), by, evidence.now};
  Move& move = transition.move;
  move.stubs = stubs_of_move(evidence);
  if (step == Step::seal) {
    move.sealer = choose_sealer(evidence);
    // What the holder sent ahead is no base for another box's data.
    if (move.sealer != move.source) move.lane.id = LaneId::random();
  }
  if (step == Step::abort) move.reason = text("{} aborted it", by);
  if (step == Step::finish) {
    move.left = left_behind(evidence);
    move.pause_ms = measured_pause_ms(evidence);
    if (move.state == State::open) move.warning = with_database_findings(evidence);
  }
  return transition;
}

}  // namespace rehome
