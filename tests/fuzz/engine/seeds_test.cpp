#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/targets.h"

namespace rehome::fuzzing {
namespace {

class FuzzTarget : public ::testing::TestWithParam<size_t> {};

TEST_P(FuzzTarget, TakesItsSeedsAndSurvivesTheirDamage) {
  const Target target = all_targets().at(GetParam());
  const std::vector<std::string> seeds = target.seeds();
  for (const std::string& seed : seeds) EXPECT_TRUE(target.run(seed)) << seed;
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < 500; ++i) {
    std::string input = seeds[random() % seeds.size()];
    input.replace(random() % input.size(), random() % 3, random() % 3, static_cast<char>(random()));
    refused += target.run(input) ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(Each, FuzzTarget, ::testing::Range(size_t{0}, all_targets().size()),
                         [](const auto& each) { return std::string(all_targets().at(each.param).name); });

}  // namespace
}  // namespace rehome::fuzzing
