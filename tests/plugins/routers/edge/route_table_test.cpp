#include "plugins/routers/edge/rules/route_table.h"

#include <gtest/gtest.h>

#include "plugins/routers/edge/address.h"

namespace rehome::edge {
namespace {

using Kind = Destination::Kind;

const BoxName here = *BoxName::parse("ie-1");
const BoxName there = *BoxName::parse("uk-1");
const AppName shop = *AppName::parse("shop");

HostName name(const char* host) { return *HostName::parse(host); }

HostRoute told(const char* host, const BoxName& holder, int64_t generation, int64_t revision,
               int64_t port = 0, State state = State::none) {
  return {name(host), shop, *Incarnation::parse("in_1"),      revision, generation, holder, Wish::running,
          state,      port, state != State::none && port != 0};
}

MoveMoment moment(const char* host, int64_t generation, int64_t port) {
  return {.host = name(host), .port = port, .generation = generation};
}

class RouteTableTest : public ::testing::Test {
 protected:
  RouteTableTest() {
    table.update({{}, true});
    table.set_peer({there, {"192.0.2.1:8443"}});
  }

  void tell(const HostRoute& route) { table.update({{route}}); }
  Kind kind(const char* host, int64_t known_to_sender = 0) const {
    return table.destination(host, known_to_sender).kind;
  }

  Settings settings{.box = here, .listen = "127.0.0.1:8000", .stand_in = {shop}};
  RouteTable table{settings, {}};
};

TEST_F(RouteTableTest, AHostIsUnknownOnlyOnceAllRecordsHaveBeenRead) {
  EXPECT_EQ(RouteTable(settings, {}).destination("a").kind, Kind::hold);
  EXPECT_EQ(kind("a"), Kind::unknown);
  EXPECT_EQ(kind("a", 1), Kind::hold);
}

TEST_F(RouteTableTest, AHostDozesOnlyOnceItHasBeenIdleForLongEnough) {
  tell(told("a", here, 1, 1, 9000));
  table.note_used("a", 100s);
  EXPECT_EQ(table.doze({name("a"), 1min}, 130s).retry_in, 30s);
  EXPECT_EQ(kind("a"), Kind::app);
  EXPECT_TRUE(table.doze({name("a"), 1min}, 160s).is_holding);
  EXPECT_EQ(kind("a"), Kind::hold);
  EXPECT_TRUE(table.needs_wake("a"));
  EXPECT_EQ(table.destination("a", 0, false).kind, Kind::asleep);
  table.claim_port({name("a"), 9001});
  EXPECT_FALSE(table.needs_wake("a"));
}

TEST_F(RouteTableTest, ALeaseOutlastsTheProcessButNotAnOrderToSleep) {
  tell(told("a", here, 1, 1, 9000));
  ASSERT_TRUE(table.set_lease({name("a"), Time::now() + 10min}));
  RouteTable next(settings, {table.saved_state()});
  next.update({{told("a", here, 1, 1, 9000)}});
  EXPECT_FALSE(next.doze({name("a"), 1min}, 1h).is_holding);
  EXPECT_TRUE(next.doze({name("a"), 1min, true}, 1h).is_holding);
  EXPECT_FALSE(next.set_lease({name("a"), Time::now() + 10min}));
}

TEST_F(RouteTableTest, AFailedWakeIsTriedAgainAfterItsBackoffEvenIfTheClockWasSetBack) {
  HostRoute route = told("a", here, 1, 1, 9000);
  route.asleep = true;
  for (const Duration left : {Duration(-1s), Duration(1min), Duration(2h)}) {
    route.retry_wake_at = Time::now() + left;
    tell(route);
    EXPECT_EQ(kind("a"), left == 1min ? Kind::wake_failed : Kind::hold);
    EXPECT_EQ(table.needs_wake("a"), left != 1min);
  }
}

TEST_F(RouteTableTest, TheLastOfSeveralUpdatesCompletesTheTableAndRemovesNoHost) {
  RouteTable fresh(settings, {});
  fresh.update({{told("a", here, 1, 1, 9000)}});
  fresh.update({.routes = {told("b", here, 1, 1, 9001)}, .completes = true});
  EXPECT_EQ(fresh.destination("a").kind, Kind::app);
  EXPECT_EQ(fresh.destination("c").kind, Kind::unknown);
}

TEST_F(RouteTableTest, ARequestIsForwardedAgainOnlyOnANewerRecord) {
  tell(told("a", there, 2, 7));
  EXPECT_EQ(table.destination("a").revision, 7);
  EXPECT_EQ(kind("a", 6), Kind::peer);
  EXPECT_EQ(kind("a", 7), Kind::hold);
  EXPECT_EQ(kind("a", 8), Kind::hold);
}

TEST_F(RouteTableTest, ANewHolderHoldsRequestsUntilItIsResumed) {
  tell(told("a", there, 1, 3, 9000, State::preparing));
  tell(told("a", here, 2, 5, 9000, State::probing));
  EXPECT_EQ(kind("a"), Kind::hold);
  table.point(moment("a", 2, 9000));
  EXPECT_EQ(kind("a"), Kind::hold);
  table.resume(moment("a", 2, 9000));
  EXPECT_EQ(table.destination("a").port, 9000);
}

TEST_F(RouteTableTest, UpdatesThatComeAfterTheResumeDoNotUndoIt) {
  tell(told("a", there, 1, 3));
  table.point(moment("a", 2, 9000));
  table.resume(moment("a", 2, 9000));
  tell(told("a", there, 1, 4, 0, State::stopping));
  EXPECT_EQ(kind("a"), Kind::app);
  tell(told("a", here, 2, 5, 9000, State::landing));
  EXPECT_EQ(kind("a"), Kind::app);
}

TEST_F(RouteTableTest, AResumeThatARollbackHasOvertakenChangesNothing) {
  tell(told("a", there, 3, 9, 9000, State::rolling_back));
  table.point(moment("a", 2, 9000));
  table.resume(moment("a", 2, 9000));
  EXPECT_EQ(kind("a"), Kind::peer);
}

TEST_F(RouteTableTest, ANewProcessFindsThePauseOfAMoveInFlight) {
  tell(told("a", here, 1, 4, 9000, State::stopping));
  tell(told("b", here, 2, 6, 9001, State::probing));
  EXPECT_EQ(kind("a"), Kind::hold);
  EXPECT_EQ(kind("b"), Kind::app);
}

TEST_F(RouteTableTest, APortThatAnotherAppHasClaimedIsNotUsedOnAStaleUpdate) {
  tell(told("old", here, 1, 1, 9000));
  table.claim_port({name("new"), 9000});
  EXPECT_NE(kind("old"), Kind::app);
  tell(told("new", here, 1, 1, 9000));
  tell(told("old", here, 1, 1, 9000));
  EXPECT_NE(kind("old"), Kind::app);
  tell(told("new", here, 1, 1, 9000));
  EXPECT_EQ(kind("new"), Kind::app);
}

TEST_F(RouteTableTest, NoRequestGoesToAPortOnWhichTheEdgeListens) {
  tell(told("a", here, 1, 1, 8000));
  EXPECT_EQ(kind("a"), Kind::hold);
  table.set_stand_in({name("gone"), shop, 9000, {"127.0.0.1:9000"}, true});
  tell(told("b", here, 1, 1, 9000));
  table.claim_port({name("b"), 9000});
  table.forget_starts();
  EXPECT_EQ(kind("b"), Kind::hold);
  table.claim_port({name("gone"), 9000});
  EXPECT_TRUE(table.stand_ins().empty());
}

TEST_F(RouteTableTest, ARowAloneDoesNotOverrideWhatARecordHasSaid) {
  tell(told("a", there, 2, 7));
  tell(told("a", here, 0, 0, 9000));
  EXPECT_EQ(kind("a"), Kind::peer);
}

TEST_F(RouteTableTest, ASuccessorDecidesAsItsPredecessorDid) {
  tell(told("a", there, 2, 7));
  tell(told("b", here, 1, 1, 9000));
  tell(told("c", here, 1, 1, 9001));
  table.pause(moment("c", 1, 9001));
  const RouteTable next(settings, *decode<Snapshot>(encode(table.snapshot())));
  for (const char* host : {"a", "b", "c", "d"}) EXPECT_EQ(next.destination(host).kind, kind(host)) << host;
}

TEST(Network, ContainsTheAddressesWithItsPrefix) {
  const auto contains = [](const char* network, const char* ip) {
    return Network::parse(network).value().contains(parse_ip(ip).value());
  };
  EXPECT_TRUE(contains("10.128.0.0/9", "10.255.0.1"));
  EXPECT_FALSE(contains("10.128.0.0/9", "10.127.0.1"));
  EXPECT_TRUE(contains("127.0.0.1", "::ffff:127.0.0.1"));
  EXPECT_FALSE(contains("0.0.0.0/0", "::1"));
  EXPECT_TRUE(contains("fd00::/8", "fd12::1"));
  for (const char* bad : {"10.0.0.0/33", "10.0.0/8", "10.0.0.0/", "localhost"})
    EXPECT_FALSE(Network::parse(bad)) << bad;
}

}  // namespace
}  // namespace rehome::edge
