#include "plugins/roles/sealer/round_pacer.h"

#include <gtest/gtest.h>

namespace rehome::sealer {
namespace {

constexpr int64_t mebibyte = 1 << 20;

class Pacing : public ::testing::Test {
 protected:
  // Sends rounds of these sizes to a target that takes a second for each, and says how many the cut took.
  size_t rounds_until_cut(const std::vector<int64_t>& sizes) {
    size_t sent = 0;
    for (; pacer.advise(true, 1, now) == RoundPacer::Advice::send; now += 1s)
      pacer.note_round(sizes.at(sent++), 0ms, 1, now);
    return sent;
  }

  RoundPacer pacer;
  RoundPacer::Moment now;
};

TEST_F(Pacing, RoundsGoOnWhileTheyShrinkAndEndWithASmallOne) {
  EXPECT_EQ(rounds_until_cut({900 * mebibyte, 90 * mebibyte, 30 * mebibyte, 9 * mebibyte, 1000, 1000}), 5);
}

TEST_F(Pacing, RoundsThatStopShrinkingEndToo) {
  EXPECT_EQ(rounds_until_cut({900 * mebibyte, 90 * mebibyte, 30 * mebibyte, 29 * mebibyte, 1000}), 4);
}

TEST_F(Pacing, TheSecondRoundGoesAtOnceAndTheThirdWaitsForTheTarget) {
  pacer.note_round(mebibyte, 0ms, 1, now);
  EXPECT_EQ(pacer.advise(false, 1, now), RoundPacer::Advice::send);
  pacer.note_round(mebibyte, 0ms, 1, now);
  EXPECT_EQ(pacer.advise(false, 1, now + 1h), RoundPacer::Advice::wait);
  EXPECT_EQ(pacer.advise(false, 2, now), RoundPacer::Advice::send) << "a setting may have changed";
}

TEST_F(Pacing, ASleepingInstanceNeedsOneRoundUnlessItWakes) {
  EXPECT_EQ(pacer.advise(true, 1, now, true), RoundPacer::Advice::send);
  pacer.note_round(900 * mebibyte, 0ms, 1, now);
  EXPECT_EQ(pacer.advise(false, 1, now, true), RoundPacer::Advice::wait);
  EXPECT_EQ(pacer.advise(true, 1, now + 1h, true), RoundPacer::Advice::cut);
  EXPECT_EQ(pacer.advise(true, 1, now, false), RoundPacer::Advice::send);
}

TEST_F(Pacing, ARoundThatHoldsTheChangesOfALongTimeIsJudgedByItsRate) {
  pacer.note_round(900 * mebibyte, 20s, 1, now);
  RoundPacer busier = pacer;
  pacer.note_round(mebibyte, 400ms, 1, now + 400ms);
  EXPECT_EQ(pacer.advise(true, 1, now + 1s), RoundPacer::Advice::cut);
  busier.note_round(10 * mebibyte, 400ms, 1, now + 400ms);
  EXPECT_EQ(busier.advise(true, 1, now + 1s), RoundPacer::Advice::send);
}

TEST(Parts, OnlyALargeInstanceIsSentInPartsAndItsLastHasNoBudget) {
  constexpr int64_t large = 100 * mebibyte;
  EXPECT_EQ(budget_of_round(0, large, 2 * large), 0);
  EXPECT_EQ(budget_of_round(1, large, 2 * large), 80 * mebibyte);
  EXPECT_EQ(budget_of_round(2, large, 2 * large), std::nullopt);
  EXPECT_EQ(budget_of_round(0, 0, large), 80 * mebibyte);
  EXPECT_EQ(budget_of_round(1, 0, large), std::nullopt);
  EXPECT_EQ(budget_of_round(0, large, large + mebibyte), std::nullopt);
}

TEST_F(Pacing, ACutThatIsHeldUpForHoursGetsFewFreshRounds) {
  int rounds = 0;
  for (const RoundPacer::Moment end = now + 6h; now < end; now += 1s) {
    if (pacer.advise(true, 1, now) != RoundPacer::Advice::send) continue;
    pacer.note_round(0, 0ms, 1, now);
    ++rounds;
  }
  EXPECT_GT(rounds, 10);
  EXPECT_LT(rounds, 20);
}

}  // namespace
}  // namespace rehome::sealer
