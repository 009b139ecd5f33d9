#include "core/protocol/transitions.h"

#include <algorithm>

#include "core/protocol/stub_rules.h"

namespace rehome {
namespace {

// The transition table. The columns are the mode, the step, the old state, the new state and the actor. A
// live `start` from `stopping` gives up a cut (see deadlines.h).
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
    Rule{Mode::live,    Step::start,  State::stopping,     State::preparing,    Actor::source},
    Rule{Mode::live,    Step::seal,   State::stopping,     State::sealing,      Actor::source},
    Rule{Mode::live,    Step::sealed, State::sealing,      State::sealed,       Actor::sealer},
    Rule{Mode::live,    Step::flip,   State::sealed,       State::landing,      Actor::sealer},
    Rule{Mode::live,    Step::landed, State::landing,      State::landed,       Actor::target},
    Rule{Mode::live,    Step::probe,  State::landed,       State::probing,      Actor::target},
    Rule{Mode::live,    Step::open,   State::probing,      State::open,         Actor::target},
    Rule{Mode::live,    Step::stuck,  State::open,         State::open,         Actor::sealer},
    Rule{Mode::live,    Step::finish, State::open,         State::finishing,    Actor::watcher},
    Rule{Mode::live,    Step::finish, State::finishing,    State::none,         Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::preparing,    State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::stopping,     State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::sealing,      State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::sealed,       State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::landing,      State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::landed,       State::reverting,    Actor::watcher},
    Rule{Mode::live,    Step::abort,  State::probing,      State::rolling_back, Actor::watcher},
    Rule{Mode::live,    Step::finish, State::reverting,    State::none,         Actor::watcher},

    // These rules also apply to an offline move, which rolls back if its target is declared lost after
    // `open`.
    Rule{Mode::live,    Step::stuck,     State::rolling_back, State::rolling_back, Actor::source},
    Rule{Mode::live,    Step::stuck,     State::rolling_back, State::rolling_back, Actor::target},
    Rule{Mode::live,    Step::recovered, State::rolling_back, State::rolling_back, Actor::source},
    Rule{Mode::live,    Step::finish,    State::rolling_back, State::none,         Actor::source},
};
// clang-format on

const Rule* rule_for(const Move& move, Step step, Actor actor) {
  // The table lists the rules for rolling back and for getting stuck only once, under the live mode.
  const Mode mode = move.state == State::rolling_back || step == Step::stuck ? Mode::live : move.mode;
  // Requests wait while an evicted instance changes boxes, so the target takes the operator's steps too.
  const bool acts_as_person = move.from_eviction && actor == Actor::target;
  const auto* found = std::find_if(rules.begin(), rules.end(), [&](const Rule& rule) {
    return rule.mode == mode && rule.step == step && rule.from == move.state &&
           (rule.actor == actor || rule.actor == Actor::watcher ||
            (rule.actor == Actor::person && acts_as_person));
  });
  return found != rules.end() ? found : nullptr;
}

// Returns whether the record is still the one that the transition's author decided from.
bool is_still_current(const Record& record, const Transition& transition) {
  if (record.incarnation != transition.incarnation || record.wish == Wish::deleted) return false;
  if (!record.move)
    return transition.move.state == State::none && transition.move.generation == record.generation;
  // Each resolution raises `retries`, which invalidates the steps that were decided before it.
  return record.move->id == transition.move.id && record.move->state == transition.move.state &&
         record.move->retries == transition.move.retries;
}

void set_holder(Record& record, const BoxName& holder, const Region& region) {
  if (record.holder != holder) ++record.generation;
  record.holder = holder;
  record.region = region;
}

MoveOutcome outcome_from(State state) {
  if (properties(state).is_committed()) return MoveOutcome::done;
  return state == State::rolling_back ? MoveOutcome::rolled_back : MoveOutcome::aborted;
}

// A move rolls back at most once, so the ids of the rollback and its lane can be derived from the move's.
Rollback rollback_of(const Move& move, const Incarnation& incarnation) {
  const std::string id = name_kinds::Rollback::prefix + sha256(move.id.str()).str().substr(0, 20);
  const std::string lane = text("{}{}-{}", name_kinds::Lane::prefix, id, incarnation.str().substr(0, 32));
  return {RollbackId::parse(id).value(),
          {LaneId::parse(replace_all(lane, ".", "-")).value(), move.source_store.value_or(move.lane.store)}};
}

// Copies into `move` only the fields that the step is meant to set, so that a step cannot change anything
// else.
Status copy_step_fields(Move& move, const Transition& transition) {
  const Move& given = transition.move;
  add_stubs(move.stubs, given.stubs);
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
    case Step::landed:
      if (move.allow_upgrade) move.upgrade = given.upgrade;
      break;
    case Step::abort:
      move.reason = given.reason;
      break;
    case Step::stuck:
      if (move.stuck) return waiting(Code::conflict, "the move is stuck already");
      move.stuck = given.stuck.value_or("");
      break;
    case Step::recovered:
      move.rollback.value().recovered = true;
      move.warning = given.warning;
      break;
    case Step::finish:
      move.left = given.left;
      move.pause_ms = given.pause_ms;
      move.pause_is_partial = given.pause_is_partial;
      if (move.state == State::open) move.warning = given.warning;
      break;
    default:
      break;
  }
  return {};
}

std::optional<int64_t> gap_between(const Report* stopped, const Report* resumed) {
  if (stopped == nullptr || resumed == nullptr || !stopped->findings.paused_at || !resumed->resumed_at)
    return std::nullopt;
  return std::max(0ms, *resumed->resumed_at - *stopped->findings.paused_at).count();
}

// Returns the move's warning, plus what SQLite found or could not check. The reports that say so are deleted
// when the move ends, so the warning has to keep it.
std::string warning_with_database_findings(const Evidence& evidence) {
  std::vector<std::string> warnings{evidence.move().warning};
  if (const Report* target = evidence.report(Part::target, evidence.move().target)) {
    for (const Item& item : target->findings.items) {
      if (item.id == items::db.id && item.status == ItemStatus::ok) warnings.push_back(item.detail);
    }
  }
  std::erase(warnings, "");
  return join(warnings, "; ");
}

// Sets the time from the source's stop until the app was healthy again, by the clocks of the two boxes. A
// rollback from a target that served has two pauses, and this is the longer one.
void measure_pause(const Evidence& evidence, Move& move) {
  const Report* source = evidence.report(Part::source, move.source);
  const Report* target = evidence.report(Part::target, move.target);
  // If a rollback was turned forward again, there was a second pause whose end no box recorded.
  if (move.rollback && move.state != State::rolling_back) return move.pause_ms.reset();
  std::optional<int64_t> pause = gap_between(source, target);
  if (properties(move.state).goes_back()) {
    // A lost target never says when its app stopped serving, and it may have served until the very end.
    const std::optional<int64_t> back = gap_between(target, source);
    move.pause_is_partial = pause && !back;
    pause = pause ? std::max(pause, back) : gap_between(source, source);
  }
  if (pause) move.pause_ms = pause;
}

// Keeps the result of the record's move, which has ended in the state `from`.
void record_result(Record& record, State from, Time at) {
  constexpr size_t most_recent_moves = 10;
  const Move& move = record.move.value();
  std::vector<std::string> warnings{move.warning};
  if (move.dropped) warnings.push_back(describe_dropped(*move.dropped));
  if (move.pause_is_partial)
    warnings.push_back(text("the pause leaves out any time for which the app was down on {}", move.target));
  std::erase(warnings, "");
  record.last = {move.id,      outcome_from(from),    move.source,       move.target,
                 at,           move.pause_ms,         move.left,         move.reason,
                 move.lost,    join(warnings, "; "),  move.upgrade,      move.stubs,
                 move.dropped, move.pause_is_partial, move.from_eviction};
  if (record.recent.size() >= most_recent_moves) record.recent.erase(record.recent.begin());
  record.recent.push_back({move.id, move.mode, outcome_from(from), move.source, move.target, move.started_at,
                           at, move.pause_ms, move.pause_is_partial, move.dropped});
}

// Returns the one source box that has the data, or the first source box if none has.
BoxName choose_sealer(const Evidence& evidence) {
  const std::vector<BoxName> boxes = boxes_with_data(evidence);
  return boxes.empty() ? evidence.move().boxes.at(0) : boxes.front();
}

}  // namespace

std::span<const Rule> transition_table() { return rules; }

Transition transition_for(Step step, Actor actor, const Evidence& evidence, const std::string& by) {
  Transition transition{step, actor, evidence.record.incarnation, evidence.move(), by, evidence.now};
  Move& move = transition.move;
  move.stubs = stubs_of_move(evidence);
  if (step == Step::seal) {
    move.sealer = choose_sealer(evidence);
    // Rounds that the holder staged cannot be the base for another box's data, so use a new lane.
    if (move.sealer != move.source) move.lane.id = LaneId::random();
  }
  if (step == Step::abort) move.reason = text("{} aborted it", by);
  if (step == Step::finish) {
    move.left = left_behind(evidence);
    measure_pause(evidence, move);
    if (move.state == State::open) move.warning = warning_with_database_findings(evidence);
  }
  return transition;
}

Result<Record> apply_transition(Record record, const Transition& transition) {
  if (!is_still_current(record, transition))
    return waiting(Code::conflict, "the record of {} has moved on", record.host);
  Move move = record.move.value_or(transition.move);
  const Rule* rule = rule_for(move, transition.step, transition.actor);
  if (rule == nullptr) {
    return failure(Code::forbidden, "the {} may not take the step {} in state {} of a move in {} mode",
                   transition.actor, transition.step, move.state, move.mode);
  }
  TRY(copy_step_fields(move, transition));
  if (rule->from == State::none) {
    record.history.clear();
    record.staging.reset();
  }
  record.move = move;
  return enter_state(rule->to, std::move(record), rule->step, transition.by, transition.at);
}

Record enter_state(State state, Record record, Step step, const std::string& by, Time at) {
  Move& move = record.move.value();
  const State from = std::exchange(move.state, state);
  const bool target_holds =
      state == State::none ? properties(from).is_committed() : properties(state).target_holds();
  set_holder(record, target_holds ? move.target : move.source, target_holds ? move.to : move.from);
  if (step == Step::relocate && !record.relocated_from) record.relocated_from = move.generation;
  if (state == State::probing || state == State::open) record.relocated_from.reset();
  if (state == State::open) record.eviction.reset();
  if (state == State::open && move.copied_at && !move.from_eviction)
    move.warning = text("it was relocated from a copy of {}, and later writes are only on {}",
                        *move.copied_at, move.source);
  if (state == State::rolling_back && !move.rollback) move.rollback = rollback_of(move, record.incarnation);
  record.history.push_back(
      {record.host, record.incarnation, ++record.revision, move.id, step, from, state, by, at});
  if (state != State::none) return record;
  record_result(record, from, at);
  record.move.reset();
  return record;
}

std::string describe_dropped(const DroppedWrites& dropped) {
  return text("any writes that the app took on {0} were dropped, and {0} parks them {1} once its agent runs",
              dropped.box, dropped.path.empty() ? "under its parked/" : text("at {}", dropped.path));
}

bool may_take_step(const Move& move, Step step, Actor actor) {
  return rule_for(move, step, actor) != nullptr;
}

std::optional<Step> automatic_step(const Move& move, Actor actor) {
  if (move.from_eviction && may_take_step(move, Step::open, actor)) return Step::open;
  for (const Step step : {Step::cut, Step::seal, Step::flip, Step::probe, Step::finish}) {
    if (may_take_step(move, step, actor)) return step;
  }
  return std::nullopt;
}

bool can_abort(const Move& move) {
  return may_take_step(move, Step::abort, Actor::person) &&
         (!properties(move.state).target_may_have_run || !move.is_lost(move.source));
}

bool aborts_on_failure(const Move& move, const BoxName& failed) {
  return move.from_eviction ? failed == move.target && can_abort(move) : aborts_automatically(move);
}

bool aborts_automatically(const Move& move) {
  return move.mode == Mode::live && can_abort(move) && !move.is_lost(move.source);
}

}  // namespace rehome
