// The expected results come from docs/drain.md. Every test drains the box ie-1.
#include "core/tools/operations/drain.h"

#include <gmock/gmock.h>

#include "core/protocol/status.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "tests/core/protocol/builders.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* a_drain = "ann (drain)";
constexpr const char* a_person = "ann";

HostName host_named(std::string_view name) { return must(HostName::parse(name)); }

// Returns the status of a move whose boxes have done the work of `state`.
View move_view(State state, Mode mode, const char* requested_by) {
  View view = view_of(evidence_in(state, mode));
  view.requested_by = requested_by;
  return view;
}

// Returns the status after the move `id` has ended, with the instance on `holder`.
View ended_view(const MoveId& id, MoveOutcome outcome, const BoxName& holder) {
  return {.last = LastMove{.id = id, .outcome = outcome, .pause_ms = 40, .reason = "the record's reason"},
          .holder = holder,
          .serving = Serving::running};
}

DrainEntry moving_to(const BoxName& box) { return {acme, DrainResult::moving, box, MoveId::random(), 100}; }

// Returns what the drain does about a move: a verb, "wait" or "held_up".
std::string decision(const View& view, bool has_stalled = false) {
  DrainEntry entry = moving_to(uk1);
  const std::optional<Verb> verb = decide_drain_verb(entry, view, has_stalled, std::nullopt);
  if (verb) return text("{}", *verb);
  return entry.result == DrainResult::moving ? "wait" : text("{}", entry.result);
}

TEST(DrainDecisions, ADestinationIsABoxOrEveryOtherBoxOfARegion) {
  const std::vector<std::pair<std::vector<std::string>, const char*>> cases{
      {{"uk-2"}, "uk-2"},
      {{"uk"}, "uk-1, uk-2"},
      {{"ie"}, "ie-2"},
      {{"uk-2", "uk", "ie-2"}, "uk-2, uk-1, ie-2"},
      {{"uk", "ie-1"}, "already_there"},
      {{"uk", "fr"}, "no_target_box"},
      {{"../uk"}, "invalid_destination"}};
  for (const auto& [destinations, expected] : cases) {
    const auto targets = drain_targets({ie1, destinations}, fleet_of({ie1, ie2, uk1, uk2}));
    EXPECT_EQ(targets ? join(*targets) : text("{}", targets.error().code), expected) << join(destinations);
  }
}

TEST(DrainDecisions, ABoxsNameWinsOverARegionOfTheSameName) {
  const Fleet fleet = fleet_of({ie1, uk1, must(BoxName::parse("uk"))});
  EXPECT_EQ(join(drain_targets({ie1, {"uk"}}, fleet).value()), "uk");
}

TEST(DrainDecisions, RoomCountsWhatTheDrainHasSentToThatBoxUnlessItCameBack) {
  for (const auto& [result, room] : {std::pair{DrainResult::waiting, 900},
                                     {DrainResult::moving, 900},
                                     {DrainResult::moved, 900},
                                     {DrainResult::unhealthy, 900},
                                     {DrainResult::held_up, 900},
                                     {DrainResult::back, 1000}}) {
    DrainEntry sent = moving_to(uk1);
    sent.result = result;
    EXPECT_EQ(room_left_on(ready_box(uk1, 1000), shop, {sent, moving_to(uk2)}), room) << name_of(result);
  }
}

TEST(DrainDecisions, ABoxHasNoRoomForAnAppThatItDoesNotKnow) {
  EXPECT_EQ(room_left_on(ready_box(uk1), must(AppName::parse("blog")), {}), 0);
}

TEST(DrainDecisions, ABadResultEndsTheDrainUnlessItIsToKeepGoing) {
  for (const auto& [result, is_good] : {std::pair{DrainResult::waiting, true},
                                        {DrainResult::moving, true},
                                        {DrainResult::moved, true},
                                        {DrainResult::unhealthy, false},
                                        {DrainResult::back, false},
                                        {DrainResult::refused, false},
                                        {DrainResult::held_up, false}}) {
    const std::vector<DrainEntry> entries{moving_to(uk1), {acme, result}};
    EXPECT_EQ(drain_may_continue({}, entries), is_good) << name_of(result);
    EXPECT_TRUE(drain_may_continue({.keep_going = true}, entries)) << name_of(result);
  }
}

TEST(DrainDecisions, ItGivesVerbsOnlyToADrainsOfflineMovesAndOnlyAtAnOpenGate) {
  for (const auto& [state, expected] : {std::pair{State::stopping, "seal"},
                                        {State::sealing, "wait"},
                                        {State::sealed, "flip"},
                                        {State::landing, "wait"},
                                        {State::landed, "open"},
                                        {State::open, "finish"},
                                        {State::finishing, "finish"},
                                        {State::reverting, "finish"}}) {
    SCOPED_TRACE(name_of(state));
    EXPECT_EQ(decision(move_view(state, Mode::offline, a_drain)), expected);
    EXPECT_EQ(decision(move_view(state, Mode::offline, a_person)), "held_up");
    EXPECT_EQ(decision(move_view(state, Mode::live, a_drain)), "wait");
    EXPECT_EQ(decision(move_view(state, Mode::live, a_person)), "wait");
  }
}

TEST(DrainDecisions, ALiveMoveThatHasLostABoxNeedsVerbs) {
  for (const auto& [requested_by, expected] : {std::pair{a_drain, "finish"}, {a_person, "held_up"}}) {
    View view = move_view(State::open, Mode::live, requested_by);
    view.lost = {ie1};
    EXPECT_EQ(decision(view), expected);
  }
}

TEST(DrainDecisions, ItAbortsItsOwnMoveThatFailsOrStallsUnlessThatIsTooLate) {
  for (const auto& [state, requested_by, expected] : {std::tuple{State::landing, a_drain, "abort"},
                                                      {State::landing, a_person, "held_up"},
                                                      {State::open, a_drain, "held_up"},
                                                      {State::reverting, a_drain, "held_up"}}) {
    SCOPED_TRACE(text("{} by {}", state, requested_by));
    View view = move_view(state, Mode::offline, requested_by);
    view.waiting = "the disk is full";
    EXPECT_EQ(decision(view, true), expected);
    view.failed = true;
    EXPECT_EQ(decision(view), expected);
  }
}

TEST(DrainDecisions, AStuckMoveIsHeldUpWithItsReason) {
  View view = move_view(State::open, Mode::live, a_drain);
  view.stuck = "the audit differs";
  DrainEntry entry = moving_to(uk1);
  EXPECT_FALSE(decide_drain_verb(entry, view, false, std::nullopt));
  EXPECT_EQ(entry.result, DrainResult::held_up);
  EXPECT_THAT(entry.reason, HasSubstr("the audit differs"));
}

TEST(DrainDecisions, AnInstanceThatHasArrivedIsMovedUnlessItsAppIsUnhealthy) {
  for (const auto& [serving, result] : {std::pair{Serving::running, DrainResult::moved},
                                        {Serving::stopped, DrainResult::moved},
                                        {Serving::unhealthy, DrainResult::unhealthy}}) {
    DrainEntry entry = moving_to(uk1);
    View view = ended_view(*entry.move, MoveOutcome::done, uk1);
    view.serving = serving;
    record_move_end(entry, view, ie1);
    EXPECT_EQ(entry.result, result) << name_of(serving);
    EXPECT_EQ(entry.pause_ms, 40);
  }
}

TEST(DrainDecisions, AMoveThatComesHomeIsBackWithTheRecordsReason) {
  for (const MoveOutcome outcome : {MoveOutcome::aborted, MoveOutcome::rolled_back}) {
    DrainEntry entry = moving_to(uk1);
    record_move_end(entry, ended_view(*entry.move, outcome, ie1), ie1);
    EXPECT_EQ(entry.result, DrainResult::back) << name_of(outcome);
    EXPECT_EQ(entry.reason, "the record's reason");
  }
}

TEST(DrainDecisions, AnInstanceThatArrivesOnTheDrainedBoxHasYetToBeMoved) {
  DrainEntry entry = moving_to(ie1);
  record_move_end(entry, ended_view(*entry.move, MoveOutcome::done, ie1), ie1);
  EXPECT_EQ(entry.result, DrainResult::waiting);
  EXPECT_FALSE(entry.target || entry.move);
}

TEST(DrainDecisions, AnInstanceThatTurnsBackOnItsWayToTheDrainedBoxCountsAsMoved) {
  DrainEntry entry = moving_to(ie1);
  record_move_end(entry, ended_view(*entry.move, MoveOutcome::aborted, uk1), ie1);
  EXPECT_EQ(entry.result, DrainResult::moved);
  EXPECT_EQ(entry.target, uk1);
}

// Answers from `views`, which a test edits to play the agents. It notes each start and verb that it accepts.
struct FakeMoveApi : MoveApi {
  Refusable<View> status(const HostName& host) override { return views.at(host); }
  Refusable<Plan> plan(const HostName&, Mode, const Destination& destination) override {
    const auto refused = refusals.find(destination.box.value());
    return refused == refusals.end() ? Plan{.ok = true} : Plan{.blockers = {refused->second}};
  }
  Refusable<View> start(const HostName& host, Mode mode, const Destination& destination) override {
    if (const Plan planned = plan(host, mode, destination).value(); !planned.ok)
      return tl::unexpected(planned.blockers.front());
    requests.push_back(text("start {} to {}", host, *destination.box));
    View view = move_view(mode == Mode::live ? State::preparing : State::stopping, mode, a_drain);
    view.host = host;
    view.target = must(BoxName::parse(*destination.box));
    return views[host] = view;
  }
  Refusable<View> give(const HostName& host, Verb verb) override {
    requests.push_back(text("{} {}", verb, host));
    return views.at(host);
  }

  Refusable<MoveList> list() override { throw unexpected_call(); }
  Refusable<std::vector<Event>> log(const HostName&) override { throw unexpected_call(); }
  Refusable<View> stage(const HostName&, const Destination&) override { throw unexpected_call(); }
  Refusable<View> resolve(const HostName&, const ResolveRequest&) override { throw unexpected_call(); }
  void await_change(Duration) override { throw unexpected_call(); }
  static std::logic_error unexpected_call() { return std::logic_error("a drain has no use for this call"); }

  std::map<HostName, View> views;
  std::map<std::string, Refusal> refusals;  // The start gate's refusal, by the name of the target.
  std::vector<std::string> requests;
};

// Drains ie-1 to the region uk, where uk-1 has 1000 bytes free and uk-2 has 900. The records and the fleet
// are in a real store.
class DrainTest : public ::testing::Test {
 protected:
  DrainTest() {
    for (const FleetEntry& entry : {drained, ready_box(uk1, 1000), ready_box(uk2, 900)}) publish(entry);
  }

  void publish(FleetEntry entry) {
    entry.at = task.now();
    must(put_object(task, keys::fleet_entry(entry.box), entry));
  }
  void add_instance(const char* name, int64_t bytes, Record record = record_in(State::none)) {
    record.host = host_named(name);
    must(put_object(task, keys::record(record.host), record));
    drained.hosts.push_back({.host = record.host, .bytes = bytes});
    publish(drained);
  }
  // Adds an instance whose move to uk-1 began before this drain.
  void add_move(const char* name, State state, Mode mode, const char* requested_by) {
    Evidence evidence = evidence_in(state, mode);
    evidence.record.move->requested_by = requested_by;
    add_instance(name, 100, evidence.record);
    view(name) = view_of(evidence);
    view(name).host = host_named(name);
  }
  View& view(const char* name) { return api.views[host_named(name)]; }
  void end_move(const char* name, MoveOutcome outcome) {
    View& shown = view(name);
    shown = ended_view(shown.id.value(), outcome, outcome == MoveOutcome::done ? shown.target.value() : ie1);
  }

  Drain prepare() { return Drain::prepare(task, api, options).value(); }
  // Advances the drain once, and returns the requests that it made.
  std::string advance(Drain& drain) {
    has_more = drain.advance().value();
    return join(std::exchange(api.requests, {}));
  }
  // Returns "HOST RESULT TARGET" for each instance.
  static std::string results(const Drain& drain) {
    std::vector<std::string> lines;
    for (const DrainEntry& entry : drain.instances())
      lines.push_back(text("{} {} {}", entry.host, entry.result, entry.target ? entry.target->str() : "-"));
    return join(lines);
  }

  TestBox test_box{"log_level: error"};
  Task& task = dynamic_cast<Task&>(test_box.context());
  FleetEntry drained = ready_box(ie1);
  FakeMoveApi api;
  DrainOptions options{ie1, {"uk"}};
  bool has_more = true;  // What the last advance returned.
};

TEST_F(DrainTest, AnUnknownBoxCannotBeDrained) {
  options.box = ie2;
  const Refusable<Drain> drain = Drain::prepare(task, api, options);
  ASSERT_FALSE(drain);
  EXPECT_EQ(drain.error().code, RefusalCode::not_found);
}

TEST_F(DrainTest, ItLeavesOutDeletedInstancesAndThoseOfOtherBoxesAndRefusesAnUnreadableOne) {
  Record deleted = record_in(State::none);
  Record elsewhere = deleted;
  deleted.wish = Wish::deleted;
  elsewhere.holder = uk1;
  add_instance("deleted", 100, deleted);
  add_instance("elsewhere", 100, elsewhere);
  add_instance("corrupt", 100);
  must(put_bytes(task, keys::record(host_named("corrupt")), "not JSON"));
  EXPECT_EQ(results(prepare()), "corrupt refused -");
}

TEST_F(DrainTest, TheLargestGoesFirstAndEachToTheBoxWithMostRoomLeft) {
  add_instance("a", 100);
  add_instance("b", 500);
  add_instance("c", 200);
  options.parallel = 3;
  Drain drain = prepare();
  EXPECT_EQ(advance(drain), "start b to uk-1, start c to uk-2, start a to uk-2");
}

TEST_F(DrainTest, ADryRunStartsNothingAndRefusesWhatWouldNoLongerFit) {
  add_instance("a", 800);
  add_instance("b", 700);
  add_instance("c", 600);
  add_instance("d", 200);
  Drain drain = prepare();
  ASSERT_TRUE(drain.dry_run());
  EXPECT_EQ(results(drain), "a waiting uk-1, b waiting uk-2, c refused -, d waiting uk-1");
  EXPECT_EQ(join(api.requests), "");
}

TEST_F(DrainTest, ABoxThatTheStartGateRefusesIsPassedOver) {
  add_instance("a", 100);
  api.refusals["uk-1"] = {RefusalCode::box_cordoned, "uk-1 is cordoned"};
  Drain drain = prepare();
  EXPECT_EQ(advance(drain), "start a to uk-2");
}

TEST_F(DrainTest, AnInstanceThatNoBoxTakesIsRefusedAndTheRestAreNotTried) {
  add_instance("a", 200);
  add_instance("b", 100);
  api.refusals["uk-1"] = api.refusals["uk-2"] = {RefusalCode::app_unknown, "it does not know the app"};
  Drain drain = prepare();
  EXPECT_EQ(advance(drain), "");
  EXPECT_FALSE(has_more);
  EXPECT_EQ(results(drain), "a refused -, b waiting -");
  EXPECT_EQ(drain.instances().at(0).reason, "it does not know the app");
}

TEST_F(DrainTest, NoMoreThanParallelMoveAtOnceAndTheDrainEndsWithTheLast) {
  for (const char* name : {"a", "b", "c"}) add_instance(name, 200);
  options.parallel = 2;
  Drain drain = prepare();
  EXPECT_EQ(advance(drain), "start a to uk-1, start b to uk-2");
  EXPECT_EQ(advance(drain), "");
  end_move("b", MoveOutcome::done);
  EXPECT_EQ(advance(drain), "start c to uk-1");
  EXPECT_TRUE(has_more);
  end_move("a", MoveOutcome::done);
  end_move("c", MoveOutcome::done);
  EXPECT_EQ(advance(drain), "");
  EXPECT_FALSE(has_more);
  EXPECT_EQ(results(drain), "a moved uk-1, b moved uk-2, c moved uk-1");
}

TEST_F(DrainTest, AfterAMoveComesHomeAnotherStartsOnlyWithKeepGoingAndMayUseItsRoom) {
  add_instance("a", 500);
  add_instance("b", 100);
  for (const auto& [keep_going, requests] : {std::pair{false, ""}, {true, "start b to uk-1"}}) {
    options.keep_going = keep_going;
    Drain drain = prepare();
    EXPECT_EQ(advance(drain), "start a to uk-1");
    end_move("a", MoveOutcome::rolled_back);
    EXPECT_EQ(advance(drain), requests);
    EXPECT_EQ(has_more, keep_going);
    EXPECT_EQ(drain.count(DrainResult::back), 1);
  }
}

TEST_F(DrainTest, AFailedOfflineMoveIsAbortedAndFinishedAndKeepsTheCauseAsItsReason) {
  add_move("a", State::landing, Mode::offline, a_drain);
  View& shown = view("a");
  shown.failed = true;
  shown.waiting = "the disk is full";
  Drain drain = prepare();
  EXPECT_EQ(advance(drain), "abort a");
  const std::optional<MoveId> id = shown.id;
  shown = move_view(State::reverting, Mode::offline, a_drain);
  shown.id = id;
  EXPECT_EQ(advance(drain), "finish a");
  end_move("a", MoveOutcome::aborted);
  EXPECT_EQ(advance(drain), "");
  EXPECT_EQ(results(drain), "a back uk-1");
  EXPECT_THAT(drain.instances().at(0).reason, HasSubstr("the disk is full"));
}

TEST_F(DrainTest, ItCarriesOnWithAnEarlierDrainsMovesAndThenTriesWhatIsLeft) {
  add_move("a", State::landed, Mode::offline, "bob (drain)");
  add_move("b", State::probing, Mode::live, "bob (drain)");
  add_instance("c", 50);
  Drain drain = prepare();
  EXPECT_EQ(results(drain), "a moving uk-1, b moving uk-1, c waiting -");
  EXPECT_EQ(advance(drain), "open a");
  end_move("a", MoveOutcome::done);
  end_move("b", MoveOutcome::done);
  EXPECT_EQ(advance(drain), "start c to uk-2");
}

TEST_F(DrainTest, AnOperatorsOfflineMoveGetsNoVerbAndIsHeldUp) {
  add_move("a", State::sealed, Mode::offline, a_person);
  Drain drain = prepare();
  EXPECT_EQ(advance(drain), "");
  EXPECT_EQ(results(drain), "a held_up uk-1");
  EXPECT_FALSE(has_more);
}

TEST_F(DrainTest, ASilentTargetHoldsAMoveUpUnlessTheMoveIsReverting) {
  add_move("a", State::sealed, Mode::offline, a_drain);
  add_move("b", State::reverting, Mode::offline, a_drain);
  FleetEntry silent = ready_box(uk1);
  silent.at = task.now() - 1h;
  must(put_object(task, keys::fleet_entry(uk1), silent));
  Drain drain = prepare();
  EXPECT_EQ(advance(drain), "finish b");
  EXPECT_EQ(results(drain), "a held_up uk-1, b moving uk-1");
  EXPECT_THAT(drain.instances().at(0).reason, HasSubstr("uk-1 is silent"));
}

TEST_F(DrainTest, AnInstanceWaitsForASlotWhileAnotherMoves) {
  add_move("a", State::preparing, Mode::live, a_drain);
  add_instance("b", 50);
  options.parallel = 2;
  api.refusals["uk-1"] = api.refusals["uk-2"] = {RefusalCode::too_many_moves, "no slot is free"};
  Drain drain = prepare();
  EXPECT_EQ(advance(drain), "");
  EXPECT_EQ(results(drain), "a moving uk-1, b waiting -");
}

TEST_F(DrainTest, AStoreOutageRefusesNoInstanceAndTheDrainGoesOnAfterIt) {
  add_instance("a", 100);
  api.refusals["uk-1"] = {RefusalCode::store_unavailable, "the store does not answer"};
  Drain drain = prepare();
  const Refusable<bool> advanced = drain.advance();
  ASSERT_FALSE(advanced);
  EXPECT_EQ(advanced.error().code, RefusalCode::store_unavailable);
  api.refusals.clear();
  EXPECT_EQ(advance(drain), "start a to uk-1");
}

TEST_F(DrainTest, AnInstanceThatSomebodyElseHasMovedMeanwhileIsNotMovedAgain) {
  add_instance("a", 100);
  Drain drain = prepare();
  Record elsewhere = record_in(State::none);
  elsewhere.holder = uk2;
  add_instance("a", 100, elsewhere);
  EXPECT_EQ(advance(drain), "");
  EXPECT_EQ(drain.count(DrainResult::moved), 1);
}

TEST_F(DrainTest, AnInstanceThatAppearsDuringTheDrainIsMovedToo) {
  Drain drain = prepare();
  add_instance("late", 100);
  EXPECT_EQ(advance(drain), "");
  EXPECT_TRUE(has_more);
  EXPECT_EQ(advance(drain), "start late to uk-1");
}

}  // namespace
}  // namespace rehome::testing
