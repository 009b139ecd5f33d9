#include "core/notify/firing.h"

#include <gmock/gmock.h>

#include "core/notify/rules.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::ElementsAre;

constexpr Time noon{1'800'000'000'000};

Firing firing_for(const std::vector<std::string>& pagers, const Alert& alert = {"stuck", "it is stuck"}) {
  Firing firing =
      Firing::of({must(HostName::parse("shop.example")), "mv_1", alert}, must(BoxName::parse("one")), noon);
  firing.update_pagers(pagers, noon);
  return firing;
}

Result<PageReceipt> refusal_for(Duration pause) {
  return Failure(Error{.outcome = Outcome::wait, .reason = "busy", .retry_after_ms = pause.count()});
}

void attempt(Delivery& delivery, const Result<PageReceipt>& answer, Time now = noon) {
  delivery.begin_try(now);
  delivery.end_try(answer, now);
}

std::vector<std::string> pagers_of(const Firing& firing) {
  std::vector<std::string> pagers;
  pagers.reserve(firing.deliveries.size());
  for (const Delivery& delivery : firing.deliveries) pagers.push_back(delivery.pager);
  return pagers;
}

TEST(Firing, NeverWaitsLongerThanHalfAnHour) {
  for (const int64_t tries : {int64_t{6}, int64_t{64}, INT64_MAX}) EXPECT_EQ(backoff_after(tries), 30min);
}

TEST(Firing, WaitsForTheLongerOfItsBackoffAndWhatThePagerAsksWithinADay) {
  for (const auto& [asked, waited] : std::vector<std::pair<Duration, Duration>>{
           {1s, 1min}, {-5min, 1min}, {10min, 10min}, {Duration::max(), 24h}}) {
    Delivery delivery = firing_for({"a"}).deliveries.front();
    attempt(delivery, refusal_for(asked));
    EXPECT_EQ(delivery.next_attempt, noon + waited);
  }
}

TEST(Firing, IsDueWhenTheClockHasBeenPutBack) {
  Delivery delivery = firing_for({"a"}).deliveries.front();
  attempt(delivery, refusal_for(10min));
  EXPECT_FALSE(delivery.is_due(noon + -1s));
  EXPECT_TRUE(delivery.is_due(noon + -24h));
  EXPECT_FALSE(delivery.is_held(noon + -24h));
}

TEST(Firing, GivesAPagerTheResolvedPageOnlyAfterTheFiringOne) {
  Firing firing = firing_for({"a"});
  firing.resolve(noon + 1min);
  EXPECT_TRUE(firing.page_for(firing.deliveries[0]).firing);
  attempt(firing.deliveries[0], PageReceipt());
  firing.advance(noon + 2min);
  const Page resolved = firing.page_for(firing.deliveries[0]);
  EXPECT_FALSE(resolved.firing || firing.is_finished());
  EXPECT_EQ(resolved.key, firing.page.key);
  EXPECT_EQ(resolved.time, noon + 1min);
  EXPECT_TRUE(resolved.body.ends_with("\nrehome move status shop.example"));
  attempt(firing.deliveries[0], PageReceipt());
  EXPECT_TRUE(firing.is_finished());
}

TEST(Firing, ResolvesNeitherAWarningNorWhatAPagerSkipped) {
  Firing warning = firing_for({"a"}, {"reverted", "it went back", PageLevel::warning});
  attempt(warning.deliveries[0], PageReceipt());
  Firing skipped = firing_for({"a"});
  attempt(skipped.deliveries[0], PageReceipt{.skipped = true});
  for (Firing* firing : {&warning, &skipped}) {
    firing->resolve(noon);
    EXPECT_TRUE(firing->is_finished());
  }
}

TEST(Firing, KeepsThePaceOfARepeatThatFails) {
  Delivery delivery = firing_for({"a"}).deliveries.front();
  attempt(delivery, PageReceipt{.repeat_after = 20s});
  for (int minute = 1; minute < 5; ++minute) {
    attempt(delivery, refusal_for(0ms), noon + minute * 1min);
    EXPECT_EQ(delivery.next_attempt, noon + minute * 1min + 20s);
  }
}

TEST(Firing, GoesToEveryNewPagerWhileItIsAnOpenIncident) {
  Firing firing = firing_for({"a"});
  attempt(firing.deliveries[0], PageReceipt());
  firing.update_pagers({"b"}, noon);
  EXPECT_THAT(pagers_of(firing), ElementsAre("a", "b"));
}

TEST(Firing, OtherwiseGoesToANewPagerOnlyWhenAnOldOneLeavesItUndelivered) {
  Firing firing = firing_for({"a", "b"}, {"reverted", "it went back", PageLevel::warning});
  attempt(firing.deliveries[0], PageReceipt());
  firing.update_pagers({"a", "b", "c"}, noon);
  firing.update_pagers({}, noon);
  EXPECT_THAT(pagers_of(firing), ElementsAre("a", "b"));
  firing.update_pagers({"a", "c"}, noon);
  EXPECT_THAT(pagers_of(firing), ElementsAre("a", "c"));
  EXPECT_FALSE(firing.deliveries[0].is_due(noon));
}

TEST(Firing, KeepsAPluginsWordsOutOfItsPath) {
  const InstanceAlert raised{must(HostName::parse("shop.example")), "../../x", {"a/../../b", "odd"}};
  EXPECT_EQ(Firing::of(raised, {}, noon).file(), "shop.example/none.unnamed.json");
}

TEST(Firing, TakesAnyAnswerThatIsOkAsDelivered) {
  for (const char* json : {"null", "7", R"({"repeat_after": "soon"})", R"({"id": 1})"})
    EXPECT_TRUE(encode(parse_receipt(must(parse_json(json)))) == encode(PageReceipt()));
}

TEST(PagingRules, AStuckIncidentEndsWithItsEpochAndNotWithALostRecord) {
  const Firing firing = firing_for({"a"});
  Record record{.move = Move{.id = must(MoveId::parse("mv_1")), .stuck = "why"}};
  EXPECT_FALSE(cause_has_ended(record, firing));
  EXPECT_FALSE(cause_has_ended(std::nullopt, firing));
  record.move.value().retries = 1;
  EXPECT_TRUE(cause_has_ended(record, firing));
}

TEST(PagingRules, ARefusedStartOutlastsItsMoveWhileTheInstanceIsHere) {
  const Firing firing = firing_for({"a"}, {start_check_rule, "refused"});
  EXPECT_FALSE(cause_has_ended(Record{.holder = firing.page.box}, firing));
  EXPECT_TRUE(cause_has_ended(Record{.holder = must(BoxName::parse("two"))}, firing));
  EXPECT_TRUE(cause_has_ended(Record{.holder = firing.page.box, .wish = Wish::deleted}, firing));
}

}  // namespace
}  // namespace rehome::testing
