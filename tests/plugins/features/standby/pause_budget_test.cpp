#include "plugins/features/standby/pause_budget.h"

#include <gtest/gtest.h>

namespace rehome::standby {
namespace {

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

}  // namespace
}  // namespace rehome::standby
