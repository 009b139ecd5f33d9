#include "plugins/features/standby/pacing.h"

#include <gtest/gtest.h>

namespace rehome::standby {
namespace {

constexpr int64_t mebibyte = int64_t{1} << 20U;

std::vector<Round> lane_of(int64_t first, size_t later, int64_t each) {
  std::vector<Round> rounds(later + 1, Round{.database_segments = {{"", each}}});
  rounds.front() = {.file_segments = {{"", first}}};
  return rounds;
}

TEST(StandbyBounds, ALaneIsSentAnewOnceItsLaterRoundsOutweighTheFirst) {
  EXPECT_FALSE(is_overgrown(lane_of(10 * mebibyte, 10, mebibyte)));
  EXPECT_TRUE(is_overgrown(lane_of(10 * mebibyte, 11, mebibyte)));
  EXPECT_FALSE(is_overgrown(lane_of(10 * mebibyte, 11, mebibyte), 2));
  EXPECT_FALSE(is_overgrown(lane_of(100, 10, 1000)));
}

TEST(StandbyBounds, ALargerInstanceMayHaveMoreRoundsUpToALimit) {
  EXPECT_TRUE(is_overgrown(lane_of(mebibyte, 32, 1)));
  EXPECT_FALSE(is_overgrown(lane_of(100 * mebibyte, 99, 1)));
  EXPECT_TRUE(is_overgrown(lane_of(100'000 * mebibyte, 512, 1)));
}

TEST(StandbyBounds, ACopyIsReplacedWithinTheIntervalWhileARoundTakesAThirdOfItOrLess) {
  for (Duration round = 0ms; round <= 4s; round += 100ms) {
    EXPECT_LE(round + rest_after(round, 12s) + round, 12s) << round.count();
  }
  EXPECT_EQ(rest_after(1min, 12s), 3s);
}

TEST(PauseBudget, EveryPauseEarnsTheAppOverFiftyTimesAsMuchRest) {
  const HostName host = HostName::parse("shop.example").value();
  PauseBudget budget;
  EXPECT_EQ(budget.rest_left(host), 0ms);
  budget.charge(host, 10s);
  EXPECT_GT(budget.rest_left(host), 900s);
  budget.charge(host, 10s);
  EXPECT_GT(budget.rest_left(host), 1900s);
  EXPECT_EQ(budget.rest_left(HostName::parse("other.example").value()), 0ms);
}

TEST(PauseBudget, AFailedRoundCountsAsThePauseBeforeIt) {
  const HostName host = HostName::parse("shop.example").value();
  PauseBudget budget;
  budget.charge(host, 10s);
  budget.charge_failed_round(host, 1h);
  EXPECT_GT(budget.rest_left(host), 1900s);
  EXPECT_LE(budget.rest_left(host), 2000s);
}

TEST(BusyDatabases, AreTriedWithoutTheLockAtEveryTenthCopy) {
  const HostName host = HostName::parse("shop.example").value();
  BusyDatabases busy;
  for (int copy = 1; copy <= 20; ++copy) {
    busy.set(host, {"app.db"});
    EXPECT_EQ(busy.is_try_due(host), copy % 10 == 0) << copy;
    EXPECT_EQ(busy.of(host).empty(), copy % 10 == 0) << copy;
  }
  for (int copy = 1; copy <= 10; ++copy) {
    busy.set(host, {});
    EXPECT_FALSE(busy.is_try_due(host)) << copy;
    EXPECT_TRUE(busy.of(host).empty());
  }
}

}  // namespace
}  // namespace rehome::standby
