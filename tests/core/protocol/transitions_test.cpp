#include "core/protocol/transitions.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>

#include "core/protocol/resolution.h"
#include "tests/kit/property.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

const BoxName source = must(BoxName::parse("ie-1"));
const BoxName target = must(BoxName::parse("uk-1"));

Record idle_record() {
  return {must(HostName::parse("acme.example.com")),
          "default",
          must(AppName::parse("shop")),
          Incarnation::random(),
          must(Region::parse("ie")),
          source,
          1};
}

// Returns a transition that has every field that any step may need.
Transition step_of(const Record& record, Step step, Actor actor, Mode mode = Mode::offline) {
  const bool is_home = record.holder == source;
  Move move = record.move.value_or(Move{MoveId::random(),
                                        mode,
                                        State::none,
                                        record.region,
                                        must(Region::parse(is_home ? "uk" : "ie")),
                                        record.holder,
                                        is_home ? target : source,
                                        {record.holder},
                                        {LaneId::random()},
                                        record.generation});
  move.sealer = move.source;
  move.seal = sha256("seal");
  return {step, actor, record.incarnation, move, "somebody"};
}

Record taken(const Record& record, Step step, Actor actor = Actor::person) {
  return must(apply_transition(record, step_of(record, step, actor)));
}

Record landed_record() {
  const Record sealed =
      taken(taken(taken(idle_record(), Step::start), Step::seal), Step::sealed, Actor::sealer);
  return taken(taken(sealed, Step::flip), Step::landed, Actor::target);
}

TEST(Transitions, FlipGivesTheTargetTheInstanceAtAHigherGenerationAndAbortGivesItBackAtAnother) {
  const Record landed = landed_record();
  EXPECT_EQ(landed.holder, target);
  EXPECT_EQ(landed.region.str(), "uk");
  EXPECT_EQ(landed.generation, 2);
  const Record reverting = taken(landed, Step::abort);
  EXPECT_EQ(reverting.holder, source);
  EXPECT_EQ(reverting.region.str(), "ie");
  EXPECT_EQ(reverting.generation, 3);
  EXPECT_EQ(taken(reverting, Step::finish).last->outcome, MoveOutcome::aborted);
}

TEST(Transitions, TheLoserOfARaceIsToldThatTheRecordHasMovedOn) {
  const Record landed = landed_record();
  const Transition open = step_of(landed, Step::open, Actor::person);
  const Transition abort = step_of(landed, Step::abort, Actor::person);
  EXPECT_EQ(error_in(apply_transition(must(apply_transition(landed, open)), abort)).code, Code::conflict);
  EXPECT_EQ(error_in(apply_transition(must(apply_transition(landed, abort)), open)).code, Code::conflict);
}

TEST(Transitions, AStepOfAnotherMoveOrIncarnationIsAConflict) {
  const Record landed = landed_record();
  Transition other = step_of(landed, Step::open, Actor::person);
  other.move.id = MoveId::random();
  EXPECT_EQ(error_in(apply_transition(landed, other)).code, Code::conflict);
  other = step_of(landed, Step::open, Actor::person);
  other.incarnation = Incarnation::random();
  EXPECT_EQ(error_in(apply_transition(landed, other)).code, Code::conflict);
}

TEST(Transitions, NoBoxMayGiveAnOperatorsVerbInAnOfflineMove) {
  const Record landed = landed_record();
  for (const Actor actor : {Actor::source, Actor::sealer, Actor::target, Actor::watcher}) {
    EXPECT_EQ(error_in(apply_transition(landed, step_of(landed, Step::open, actor))).code, Code::forbidden);
    EXPECT_EQ(error_in(apply_transition(landed, step_of(landed, Step::abort, actor))).code, Code::forbidden);
  }
}

TEST(Transitions, AStepChangesOnlyWhatItIsAbout) {
  const Record sealing = taken(taken(idle_record(), Step::start), Step::seal);
  Transition sealed = step_of(sealing, Step::sealed, Actor::sealer);
  sealed.move.target = source;
  EXPECT_EQ(must(apply_transition(sealing, sealed)).move->target, target);
  sealed.move.seal.reset();
  EXPECT_EQ(error_in(apply_transition(sealing, sealed)).code, Code::forbidden);
}

Record probing_record() {
  Record record = idle_record();
  record = must(apply_transition(record, step_of(record, Step::start, Actor::person, Mode::live)));
  for (const auto& [step, actor] : {std::pair{Step::cut, Actor::source},
                                    {Step::seal, Actor::source},
                                    {Step::sealed, Actor::sealer},
                                    {Step::flip, Actor::sealer},
                                    {Step::landed, Actor::target},
                                    {Step::probe, Actor::target}}) {
    record = taken(record, step, actor);
  }
  return record;
}

TEST(Transitions, OfACommitAndARollbackOnlyTheFirstCounts) {
  const Record probing = probing_record();
  const Transition commit = step_of(probing, Step::open, Actor::target);
  const Transition abort = step_of(probing, Step::abort, Actor::watcher);
  const Record rolling_back = must(apply_transition(probing, abort));
  EXPECT_EQ(rolling_back.holder, source);
  EXPECT_THAT(rolling_back.move->rollback->lane.id.str(), ::testing::HasSubstr(probing.incarnation.str()));
  EXPECT_EQ(error_in(apply_transition(rolling_back, commit)).code, Code::conflict);
  EXPECT_EQ(error_in(apply_transition(must(apply_transition(probing, commit)), abort)).code, Code::conflict);
}

TEST(Transitions, AStepThatWasDecidedBeforeAResolutionIsAConflict) {
  Record probing = probing_record();
  const Transition abort = step_of(probing, Step::abort, Actor::watcher);
  ++probing.move->retries;
  EXPECT_EQ(error_in(apply_transition(probing, abort)).code, Code::conflict);
}

// These two list the states themselves, so that they check the state table and do not repeat it.
bool is_held_by_target(State state) {
  return state == State::landing || state == State::landed || state == State::probing ||
         state == State::open || state == State::finishing;
}

bool may_have_run_on_target(State state) {
  return state == State::probing || state == State::open || state == State::finishing ||
         state == State::rolling_back;
}

void expect_sound(const Record& before, const Record& next) {
  EXPECT_EQ(next.revision, before.revision + 1);
  EXPECT_EQ(next.generation, before.generation + (next.holder != before.holder ? 1 : 0));
  if (before.state() == State::open || before.state() == State::finishing) {
    EXPECT_EQ(next.holder, before.holder) << "there is no way back from open";
  }
  if (!next.move) return;
  const bool target_holds = is_held_by_target(next.state());
  EXPECT_EQ(next.holder, target_holds ? next.move->target : next.move->source);
  EXPECT_TRUE(!target_holds || next.move->seal);
  EXPECT_FALSE(before.state() == State::probing && next.state() == State::reverting)
      << "the target may have writes";
}

TEST(Transitions, RandomStepsInBothModesReachEveryRuleAndNoUnsoundRecord) {
  std::mt19937 random(1);
  const auto any = [&]<class Enum>(Enum) { return static_cast<Enum>(random() % names_of<Enum>().size()); };
  std::set<std::string> reached;
  Record record = idle_record();
  for (int i = 0; i < 60'000 || (reached.size() < transition_table().size() && i < 600'000); ++i) {
    const Transition transition = step_of(record, any(Step{}), any(Actor{}), any(Mode{}));
    // Anybody may abort a live move, so few would get far.
    if (transition.step == Step::abort && random() % 8 != 0) continue;
    const Result<Record> next = apply_transition(record, transition);
    if (!next) continue;
    expect_sound(record, *next);
    reached.insert(text("{} {} {}", transition.move.mode, transition.step, record.state()));
    record = *next;
  }
  for (const Rule& rule : transition_table())
    EXPECT_TRUE(reached.contains(text("{} {} {}", rule.mode, rule.step, rule.from)));
}

// Returns every record that one step could lead to, and the one that a random resolution leads to.
std::vector<Record> successors_of(const Record& record) {
  std::vector<Record> found;
  for (const Rule& rule : transition_table()) {
    if (const Result<Record> next =
            apply_transition(record, step_of(record, rule.step, rule.actor, rule.mode)))
      found.push_back(*next);
  }
  if (!record.move) return found;
  const ResolutionEvidence facts{{record},
                                 *any_of_all<bool>() ? std::optional(sha256("seal")) : record.move->seal};
  const auto resolution =
      *rc::gen::element(Resolution::retry, Resolution::target_lost, Resolution::source_lost,
                        Resolution::accept_difference, Resolution::serve_sealed);
  if (const Refusable<Record> next = apply_resolution({resolution, true}, facts, "somebody"))
    found.push_back(*next);
  return found;
}

void assert_legal(const Record& before, const Record& next) {
  RC_ASSERT(next.revision == before.revision + 1);
  RC_ASSERT(next.generation == before.generation + (next.holder != before.holder ? 1 : 0));
  if (!before.move || !next.move) return;
  const Move& move = *next.move;
  const bool target_holds = is_held_by_target(move.state);
  RC_ASSERT(next.holder.str() == (target_holds ? move.target : move.source).str());
  RC_ASSERT(move.seal.has_value() || (!target_holds && move.state != State::rolling_back));
  RC_ASSERT(move.rollback.has_value() || move.state != State::rolling_back);
  RC_ASSERT(!before.move->seal || move.seal == before.move->seal);
  RC_ASSERT(!may_have_run_on_target(before.state()) || may_have_run_on_target(move.state));
  const bool was_open = before.state() == State::open || before.state() == State::finishing;
  RC_ASSERT(!was_open || target_holds || move.is_lost(move.target));
}

TEST(Transitions, NoSeriesOfStepsAndResolutionsReachesAnIllegalRecordOrADeadEnd) {
  expect_property(100, [] {
    Record record = idle_record();
    for (const unsigned choice : *rc::gen::container<std::vector<unsigned>>(any_of_all<unsigned>())) {
      const std::vector<Record> successors = successors_of(record);
      RC_ASSERT(!successors.empty());
      for (const Record& next : successors) assert_legal(record, next);
      record = successors[choice % successors.size()];
    }
  });
}

}  // namespace
}  // namespace rehome::testing
