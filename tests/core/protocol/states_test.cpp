// Checks that the table of states and the table of transitions agree.
#include "sdk/cpp/types/states.h"

#include <gtest/gtest.h>

#include <set>

#include "core/protocol/transitions.h"

namespace rehome::testing {
namespace {

// Returns the names of the states that the rules of `mode` connect to `none`, going from each rule's `near`
// end to its `far` end.
std::set<std::string_view> connected_states(Mode mode, State Rule::*near, State Rule::*far) {
  std::set<std::string_view> found{"none"};
  for (size_t known = 0; known != found.size();) {
    known = found.size();
    for (const Rule& rule : transition_table()) {
      if (rule.mode == mode && found.contains(name_of(rule.*near))) found.insert(name_of(rule.*far));
    }
  }
  return found;
}

std::set<std::string_view> documented_states(Mode mode) {
  std::set<std::string_view> states(names_of<State>().begin(), names_of<State>().end());
  if (mode == Mode::offline) {
    for (const char* live_only : {"preparing", "probing", "rolling_back"}) states.erase(live_only);
  }
  return states;
}

TEST(States, EveryStateOfAModeCanBeReachedFromNone) {
  for (const Mode mode : {Mode::offline, Mode::live})
    EXPECT_EQ(connected_states(mode, &Rule::from, &Rule::to), documented_states(mode)) << name_of(mode);
}

TEST(States, EveryStateOfAModeCanBeLeftAndLeadsToNone) {
  for (const Mode mode : {Mode::offline, Mode::live})
    EXPECT_EQ(connected_states(mode, &Rule::to, &Rule::from), documented_states(mode)) << name_of(mode);
}

TEST(States, AMoveCanBeAbortedExactlyUntilItIsCommittedOrGoesBack) {
  for (const Rule& rule : transition_table()) {
    if (rule.from == State::none) continue;
    EXPECT_EQ(can_abort({.mode = rule.mode, .state = rule.from}), !properties(rule.from).is_decided())
        << text("{} in the mode {}", rule.from, rule.mode);
  }
}

TEST(States, AnAbortGivesTheSourceTheInstanceAndRemembersWhetherTheTargetMayHaveWrites) {
  for (const Rule& rule : transition_table()) {
    if (rule.step != Step::abort) continue;
    SCOPED_TRACE(text("{} in the mode {}", rule.from, rule.mode));
    EXPECT_FALSE(properties(rule.from).is_committed());
    EXPECT_TRUE(properties(rule.to).goes_back());
    EXPECT_FALSE(properties(rule.to).target_holds());
    EXPECT_EQ(properties(rule.to).target_may_have_run, properties(rule.from).target_may_have_run);
  }
}

TEST(States, NoStepChangesTheCourseOfADecidedMoveAndNoOtherMoveEnds) {
  for (const Rule& rule : transition_table()) {
    const StateProperties& from = properties(rule.from);
    EXPECT_TRUE(rule.to == State::none ? from.is_decided()
                                       : !from.is_decided() || properties(rule.to).course == from.course)
        << text("{} to {}", rule.from, rule.to);
  }
}

TEST(States, OnlyAFlipGivesTheTargetTheInstanceAndOnlyAfterTheSealIsWritten) {
  for (const Rule& rule : transition_table()) {
    SCOPED_TRACE(text("{} to {}", rule.from, rule.to));
    const bool hands_over = !properties(rule.from).target_holds() && properties(rule.to).target_holds();
    EXPECT_EQ(hands_over, rule.step == Step::flip);
    EXPECT_TRUE(!hands_over || properties(rule.from).seal == SealStatus::written);
  }
}

}  // namespace
}  // namespace rehome::testing
