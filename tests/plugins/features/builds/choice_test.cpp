#include "plugins/features/builds/choice.h"

#include "tests/kit/test_box.h"

namespace rehome::builds {
namespace {

Build v(int number) { return {testing::must(VersionName::parse(text("v{}", number))), Time{number}}; }

std::string chosen(const BuildState& state, const std::optional<Channel>& channel,
                   const std::optional<Build>& installed = std::nullopt) {
  const std::optional<Choice> choice = choose(state, channel, installed);
  return choice ? choice->build.version.str() : "";
}

TEST(Choice, IsAnArrivalThenAPinThenARequestThenWhatIsHeldThenTheChannel) {
  BuildState state{.executed = v(2),
                   .request = UpdateRequest{"r", v(3)},
                   .pin = v(4),
                   .manual = true,
                   .arrived_with = v(5)};
  const auto now = [&] { return chosen(state, Channel{v(9)}, v(1)); };
  EXPECT_EQ(now(), "v5");
  state.arrived_with.reset();
  EXPECT_EQ(now(), "v4");
  state.pin.reset();
  EXPECT_EQ(now(), "v3");
  state.request = UpdateRequest{"r"};
  EXPECT_EQ(now(), "v9");
  state.request = UpdateRequest{"r", v(3), RequestStatus::failed};
  EXPECT_EQ(now(), "v2");
  state.executed.reset();
  EXPECT_EQ(now(), "v1");
  state.manual = false;
  EXPECT_EQ(now(), "v9");
}

TEST(Choice, FollowsAChannelBackOnlyAsFarAsWasVouchedFor) {
  const BuildState state{.executed = v(3)};
  EXPECT_EQ(chosen(state, std::nullopt), "");
  EXPECT_EQ(chosen(state, Channel()), "v3");
  EXPECT_EQ(chosen(state, Channel{v(1)}), "v3");
  EXPECT_EQ(chosen(state, Channel{.build = v(1), .goes_back_from = v(2)}), "v3");
  EXPECT_EQ(chosen(state, Channel{.build = v(1), .goes_back_from = v(3)}), "v1");
}

TEST(Choice, AMergeTakesOnlyThePendingRequestsResolutionOrFailure) {
  const BuildState pending{.executed = v(1), .request = UpdateRequest{"r"}};
  EXPECT_TRUE(with_request_outcome(pending, UpdateRequest{"other", v(2), RequestStatus::failed}) == pending);
  EXPECT_TRUE(with_request_outcome(pending, UpdateRequest{"r", v(2), RequestStatus::done}) == pending);
  const BuildState failed =
      with_request_outcome(pending, UpdateRequest{"r", v(2), RequestStatus::failed, "why"});
  EXPECT_EQ(failed.request.value().reason, "why");
  EXPECT_TRUE(failed.executed == v(1));
  EXPECT_TRUE(with_request_outcome(failed, UpdateRequest{"r", v(2)}) == failed);
}

TEST(Choice, ARequestCompletesOnlyWithItsOwnBuild) {
  const BuildState state{.request = UpdateRequest{"r", v(2)}};
  EXPECT_EQ(after_exec(state, v(1)).request.value().status, RequestStatus::pending);
  EXPECT_EQ(after_exec(state, v(2)).request.value().status, RequestStatus::done);
  EXPECT_EQ(after_exec(state, v(3)).request.value().status, RequestStatus::failed);
}

}  // namespace
}  // namespace rehome::builds
