#include "plugins/roles/watch/rules.h"

#include <gmock/gmock.h>

#include "tests/kit/test_box.h"

namespace rehome::watch {
namespace {

using ::testing::HasSubstr;
using testing::must;

constexpr Time noon{1'800'000'000'000};

BoxName box(const char* name) { return must(BoxName::parse(name)); }

Record moving(State state, Mode mode = Mode::live) {
  return {.host = must(HostName::parse("shop.example")),
          .holder = box("from"),
          .move = Move{.id = MoveId::random(),
                       .mode = mode,
                       .state = state,
                       .source = box("from"),
                       .target = box("to"),
                       .boxes = {box("from")},
                       .rollback = Rollback()},
          .history = {{.to = state, .at = noon}}};
}

TEST(WatchRules, AnOverdueReleaseHasAnOccasionForEachHourAndEndsWithTheRecovery) {
  Record record = moving(State::rolling_back);
  const auto occasion_after = [&](Duration time) {
    return overdue_release(record, noon + time, {}).value_or(Finding()).alert.alert.occasion;
  };
  EXPECT_EQ(occasion_after(10min - 1ms), 0);
  EXPECT_EQ(occasion_after(10min), 1);
  EXPECT_EQ(occasion_after(70min - 1ms), 1);
  EXPECT_EQ(occasion_after(70min), 2);
  record.move.value().stuck = "why";
  EXPECT_EQ(occasion_after(3h), 0);
  record.move.value().stuck.reset();
  record.history.push_back({.step = Step::retry, .to = State::rolling_back, .at = noon + 3h});
  EXPECT_EQ(occasion_after(3h + 9min), 0);
  EXPECT_EQ(occasion_after(3h + 10min), 4);
  record.move.value().rollback.value().recovered = true;
  EXPECT_TRUE(overdue_release(record, noon, {}).value().alert.alert.ended);
}

TEST(WatchRules, OnlyALiveMoveThatClosesOrGoesBackCanBeSlowToClose) {
  for (const State state : {State::open, State::finishing, State::reverting, State::rolling_back}) {
    EXPECT_FALSE(long_closing(moving(state), noon + 29min, {}));
    EXPECT_TRUE(long_closing(moving(state), noon + 30min, {}));
    EXPECT_FALSE(long_closing(moving(state, Mode::offline), noon + 24h, {}));
  }
  EXPECT_FALSE(long_closing(moving(State::probing), noon + 24h, {}));
}

TEST(WatchRules, PreparingIsLongAfterAnHour) {
  EXPECT_FALSE(long_preparation(moving(State::preparing), noon + 59min, {}));
  EXPECT_TRUE(long_preparation(moving(State::preparing), noon + 60min, {}));
}

TEST(WatchRules, ASlotIsSilentOnlyForABoxThatTheMoveWaitsFor) {
  const Silences target{{box("to"), {noon, true}}};
  EXPECT_TRUE(silent_slot(moving(State::landing), target));
  EXPECT_FALSE(silent_slot(moving(State::reverting), target));
  EXPECT_FALSE(silent_slot(moving(State::landing), {{box("other"), {noon, true}}}));
  Record lost = moving(State::rolling_back);
  lost.move.value().lost = {box("to")};
  EXPECT_FALSE(silent_slot(lost, target));
}

TEST(WatchRules, ASilentBoxIsOnePageHoweverManyInstancesItHolds) {
  std::vector<Record> records;
  records.reserve(200);
  for (int i = 0; i < 200; ++i)
    records.push_back({.host = must(HostName::parse(text("t{}.example", i))), .holder = box("from")});
  const std::vector<Finding> findings = silent_holders(records, {{box("from"), {noon, true}}});
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT(findings[0].alert.alert.subject, HasSubstr("t4.example and 195 more"));
}

}  // namespace
}  // namespace rehome::watch
