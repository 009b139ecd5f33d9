#include "core/moves/transitions.h"

#include <algorithm>

namespace rehome {
namespace {

// clang-format off
constexpr std::array rules{
    Rule{Mode::offline, Step::start,  State::none,         State::stopping,     Actor::person},
    Rule{Mode::offline, Step::seal,   State::stopping,     State::sealing,      Actor::person},
    Rule{Mode::offline, Step::sealed, State::sealing,      State::sealed,       Actor::sealer},
    Rule{Mode::offline, Step::flip,   State::sealed,       State::landing,      Actor::person},
    Rule{Mode::offline, Step::landed, State::landing,      State::landed,       Actor::target},
    Rule{Mode::offline, Step::open,   State::landed,       State::open,         Actor::person},
    Rule{Mode::offline, Step::finish, State::open,         State::finishing,    Actor::person},
    Rule{Mode::offline, Step::finish, State::finishing,    State::none,         Actor::person},
    Rule{Mode::offline, Step::abort,  State::stopping,     State::reverting,    Actor::person},
    Rule{Mode::offline, Step::abort,  State::sealing,      State::reverting,    Actor::person},
    Rule{Mode::offline, Step::abort,  State::sealed,       State::reverting,    Actor::person},
    Rule{Mode::offline, Step::abort,  State::landing,      State::reverting,    Actor::person},
    Rule{Mode::offline, Step::abort,  State::landed,       State::reverting,    Actor::person},
    Rule{Mode::offline, Step::finish, State::reverting,    State::none,         Actor::person},

    Rule{Mode::live,    Step::start,  State::none,         State::preparing,    Actor::person},
    Rule{Mode::live,    Step::cut,    State::preparing,    State::stopping,     Actor::source},
    Rule{Mode::live,    Step::seal,   State::stopping,     State::sealing,      Actor::source},
    Rule{Mode::live,    Step::sealed, State::sealing,      State::sealed,       Actor::sealer},
    Rule{Mode::live,    Step::flip,   State::sealed,       State::landing,      Actor::sealer},
    Rule{Mode::live,    Step::landed, State::landing,      State::landed,       Actor::target},
    Rule{Mode::live,    Step::probe,  State::landed,       State::probing,      Actor::target},
    Rule{Mode::live,    Step::open,   State::probing,      State::open,         Actor::target},
    Rule{Mode::live,    Step::finish, State::open,         State::finishing,    Actor::target},
    Rule{Mode::live,    Step::finish, State::finishing,    State::none,         Actor::target},
    Rule{Mode::live,    Step::abort,  State::preparing,    State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::stopping,     State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::sealing,      State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::sealed,       State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::landing,      State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::landed,       State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::probing,      State::rolling_back, Actor::watcher},
    Rule{Mode::live,    Step::finish, State::reverting,    State::none,         Actor::source},
    Rule{Mode::live,    Step::finish, State::rolling_back, State::none,         Actor::source},
};
// clang-format on

// In a live move anybody may abort, and a person may close what the agents would, except a rollback.
bool may_take(const Rule& rule, Actor actor) {
  if (rule.actor == actor || rule.actor == Actor::watcher) return true;
  return actor == Actor::person && rule.step == Step::finish && rule.from != State::rolling_back;
}

const Rule* rule_for(const Transition& transition, Mode mode) {
  const auto* found = std::find_if(rules.begin(), rules.end(), [&](const Rule& rule) {
    return rule.mode == mode && rule.step == transition.step && rule.from == transition.move.state &&
           may_take(rule, transition.actor);
  });
  return found != rules.end() ? found : nullptr;
}

bool is_as_seen(const Record& record, const Transition& transition) {
  if (record.incarnation != transition.incarnation || record.wish == Wish::deleted) return false;
  if (!record.move)
    return transition.move.state == State::none && transition.move.generation == record.generation;
  return record.move->id == transition.move.id && record.move->state == transition.move.state;
}

void place(Record& record, const BoxName& holder, const Region& region) {
  if (record.holder != holder) ++record.generation;
  record.holder = holder;
  record.region = region;
}

MoveOutcome outcome_from(State state) {
  if (state == State::finishing) return MoveOutcome::done;
  return state == State::reverting ? MoveOutcome::aborted : MoveOutcome::rolled_back;
}

// Takes from the transition only what its step is about.
Status carry_out(Record& record, Move& move, const Transition& transition) {
  const Move& given = transition.move;
  switch (transition.step) {
    case Step::seal:
      if (std::find(move.boxes.begin(), move.boxes.end(), given.sealer) == move.boxes.end()) {
        return failure(Code::forbidden, "the sealer must be one of the source boxes");
      }
      move.sealer = given.sealer;
      move.lane.id = given.lane.id;
      break;
    case Step::sealed:
      if (!given.seal) return failure(Code::forbidden, "a move is not sealed without the seal's digest");
      move.seal = given.seal;
      break;
    case Step::flip:
      place(record, move.target, move.to);
      break;
    case Step::abort:
      place(record, move.source, move.from);
      break;
    case Step::finish:
      move.left = given.left;
      move.pause_ms = given.pause_ms;
      break;
    default:
      break;
  }
  return {};
}

}  // namespace

std::span<const Rule> transition_table() { return rules; }

Result<Record> after(Record record, const Transition& transition) {
  if (!is_as_seen(record, transition))
    return waiting(Code::conflict, "the record of {} has moved on", record.host);
  Move move = record.move.value_or(transition.move);
  const Rule* rule = rule_for(transition, move.mode);
  if (rule == nullptr) {
    return failure(Code::forbidden, "the {} may not take the step {} in state {} of a move in {} mode",
                   transition.actor, transition.step, move.state, move.mode);
  }
  TRY(carry_out(record, move, transition));
  if (rule->from == State::none) {
    record.history.clear();
    record.staging.reset();
  }
  move.state = rule->to;
  record.move = move;
  if (rule->to == State::none) {
    record.move.reset();
    record.last = {move.id,  outcome_from(rule->from), move.source, move.target, transition.at, move.pause_ms,
                   move.left};
  }
  record.history.push_back({record.host, record.incarnation, ++record.revision, move.id, rule->step,
                            rule->from, rule->to, transition.by, transition.at});
  return record;
}

bool lets_holder_run(State state) {
  return state == State::none || state == State::preparing || state == State::probing ||
         state == State::open || state == State::finishing || state == State::reverting ||
         state == State::rolling_back;
}

bool can_abort(State state) {
  return std::any_of(rules.begin(), rules.end(),
                     [&](const Rule& rule) { return rule.step == Step::abort && rule.from == state; });
}

}  // namespace rehome
