// The expected results come from "Refusals" in docs/runbook.md, and from docs/moves.md.
#include "core/protocol/start_gate.h"

#include "tests/core/protocol/builders.h"

namespace rehome::testing {
namespace {

// A request to move 100 bytes from ie-1 to uk-1 offline, which nothing blocks. The box us-1 takes no part.
struct StartRequest {
  StartRequest() { box(ie1).hosts = {{.host = acme, .running = true, .bytes = 100}}; }
  StartRequest(const StartRequest&) = delete;
  StartRequest& operator=(const StartRequest&) = delete;

  FleetEntry& box(const BoxName& name) { return evidence.fleet.boxes.at(name); }
  FleetApp& app_on(const BoxName& name) { return box(name).apps.at(0); }
  void corrupt_entry(const BoxName& name) {
    evidence.fleet.boxes.erase(name);
    evidence.fleet.unreadable[name] = "it is not JSON";
  }
  // Returns the codes of the blockers, separated by commas.
  std::string blockers() const {
    const Plan plan = plan_move(evidence);
    EXPECT_EQ(plan.ok, plan.blockers.empty());
    std::vector<RefusalCode> codes;
    codes.reserve(plan.blockers.size());
    for (const Refusal& blocker : plan.blockers) codes.push_back(blocker.code);
    return join(codes);
  }

  const BoxName us1 = must(BoxName::parse("us-1"));
  Config config;
  StartEvidence evidence{.config = config,
                         .record = record_in(State::none),
                         .destination = {.box = "uk-1"},
                         .now = test_time,
                         .fleet = fleet_of({ie1, ie2, uk1, us1}),
                         .key_fingerprint = "the key"};
};

// One change to the request, and all the blockers that it must cause.
struct StartCase {
  const char* what;
  const char* blockers;
  void (*change)(StartRequest&);
};

void expect_blockers(const std::vector<StartCase>& cases, Mode mode = Mode::offline) {
  for (const StartCase& each : cases) {
    StartRequest request;
    request.evidence.mode = mode;
    each.change(request);
    EXPECT_EQ(request.blockers(), each.blockers) << each.what;
  }
}

Slot slot_for(const char* host) { return {must(HostName::parse(host)), MoveId::random(), "bob", test_time}; }

TEST(StartGate, AnOfflineMoveHasTheHoldersRegionAsItsSourcesAndALiveMoveOnlyTheHolder) {
  for (const auto& [mode, destination, sources] : {std::tuple{Mode::offline, "uk-1", "ie-1, ie-2"},
                                                   {Mode::offline, "ie-2", "ie-1"},
                                                   {Mode::live, "uk-1", "ie-1"}}) {
    StartRequest request;
    request.evidence.mode = mode;
    request.evidence.destination = {.box = destination};
    const Plan plan = plan_move(request.evidence);
    EXPECT_EQ(request.blockers(), "");
    EXPECT_EQ(plan.target.value().str(), destination);
    EXPECT_EQ(join(plan.boxes), sources);
    EXPECT_EQ(plan.bytes, 100);
  }
}

TEST(StartGate, ASleepingInstanceHasSlotsOfItsOwnAndNeedsNoPort) {
  for (const bool is_listed : {true, false}) {
    StartRequest request;
    request.config.moves.max_sleeping_moves = 1;
    request.app_on(ie1).sleeps = request.app_on(uk1).sleeps = true;
    request.app_on(uk1).filled_by = {must(HostName::parse("busy.example.com"))};
    request.evidence.slots = {slot_for("other.example.com")};
    EXPECT_EQ(request.blockers(), "too_many_moves, no_space");

    request.box(ie1).hosts.clear();
    if (is_listed) request.box(ie1).hosts = {{.host = acme, .asleep = true}};
    request.box(ie1).unlisted_asleep = 1;
    EXPECT_EQ(request.blockers(), "");
    request.evidence.slots.front().asleep = true;
    EXPECT_EQ(request.blockers(), "too_many_moves");
  }
}

TEST(StartGate, TheDestinationMustNameExactlyOneOtherBox) {
  const std::vector<std::pair<Destination, const char*>> cases{
      {{.region = "uk"}, ""},
      {{.to = "uk"}, ""},
      {{.to = "uk-1"}, ""},
      {{}, "invalid_destination"},
      {{.box = "uk-1", .region = "uk"}, "invalid_destination"},
      {{.to = "../uk"}, "invalid_destination"},
      {{.box = "ie-1"}, "already_there"},
      {{.to = "ie-1"}, "already_there"},
      {{.region = "ie"}, "already_there"},
      {{.to = "fr"}, "no_target_box"},
      {{.box = "uk"}, "no_target_box"},
      {{.region = "uk-1"}, "no_target_box"}};
  for (const auto& [destination, blockers] : cases) {
    StartRequest request;
    request.evidence.destination = destination;
    EXPECT_EQ(request.blockers(), blockers)
        << destination.box.value_or("") << '/' << destination.region.value_or("") << '/'
        << destination.to.value_or("");
  }
}

TEST(StartGate, ARegionWithSeveralBoxesIsAmbiguous) {
  StartRequest request;
  request.evidence.fleet.boxes[uk2] = ready_box(uk2);
  request.evidence.destination = {.region = "uk"};
  EXPECT_EQ(request.blockers(), "ambiguous_target");
}

TEST(StartGate, TheConfigsOfTheAskerTheHolderAndTheTargetCanEachForbidTheMove) {
  expect_blockers({
      {"the mode is off", "mode_disabled", [](StartRequest& r) { r.config.moves.modes = {Mode::live}; }},
      {"the asker's", "not_movable", [](StartRequest& r) { r.config.apps["shop"].movable = false; }},
      {"the holder's", "not_movable", [](StartRequest& r) { r.app_on(ie1).movable = false; }},
      {"the target's", "not_movable", [](StartRequest& r) { r.app_on(uk1).movable = false; }},
      {"the asker's", "region_not_allowed",
       [](StartRequest& r) { r.config.apps["shop"].regions = {region_of(ie1)}; }},
      {"the holder's", "region_not_allowed",
       [](StartRequest& r) { r.app_on(ie1).regions = {region_of(ie1)}; }},
      {"the target's", "region_not_allowed",
       [](StartRequest& r) { r.app_on(uk1).regions = {region_of(ie1)}; }},
      {"an allowed region", "",
       [](StartRequest& r) {
         r.app_on(ie1).regions = {region_of(ie1), region_of(uk1)};
       }},
  });
}

TEST(StartGate, AnInstanceThatIsMovingIsRefusedForThatAndNotForTheSlotThatItHolds) {
  StartRequest request;
  request.evidence.record = record_in(State::stopping);
  request.evidence.slots = {slot_for("acme.example.com")};
  EXPECT_EQ(request.blockers(), "move_in_flight");
}

TEST(StartGate, AMoveNeedsAFreeSlotAndNoOtherStartOfTheSameInstance) {
  for (const auto& [max_moves, slot_holder, blockers] : {std::tuple{1, "other.example.com", "too_many_moves"},
                                                         {2, "other.example.com", ""},
                                                         {2, "acme.example.com", "move_in_flight"}}) {
    StartRequest request;
    request.config.moves.max_moves = max_moves;
    request.evidence.slots = {slot_for(slot_holder)};
    EXPECT_EQ(request.blockers(), blockers) << max_moves << ' ' << slot_holder;
  }
}

TEST(StartGate, TheBoxesThatMayTakePartNeedReadableFleetEntries) {
  expect_blockers({
      {"the holder has none", "no_source_box", [](StartRequest& r) { r.evidence.fleet.boxes.erase(ie1); }},
      {"the holder's", "fleet_unreadable", [](StartRequest& r) { r.corrupt_entry(ie1); }},
      {"a possible source's", "fleet_unreadable", [](StartRequest& r) { r.corrupt_entry(ie2); }},
  });
  expect_blockers(
      {
          {"the holder's, live", "fleet_unreadable", [](StartRequest& r) { r.corrupt_entry(ie1); }},
          {"the target's, live", "fleet_unreadable, no_target_box",
           [](StartRequest& r) { r.corrupt_entry(uk1); }},
          {"another box's, live", "", [](StartRequest& r) { r.corrupt_entry(ie2); }},
      },
      Mode::live);
}

TEST(StartGate, EveryBoxThatTakesPartMustBeAliveRecentAndArmedAndNoOtherIsConsulted) {
  const std::vector<std::pair<const char*, void (*)(FleetEntry&)>> faults{
      {"box_silent", [](FleetEntry& entry) { entry.at = stale_time; }},
      {"box_silent", [](FleetEntry& entry) { entry.signed_off = true; }},
      {"box_too_old", [](FleetEntry& entry) { entry.protocols.clear(); }},
      {"not_armed", [](FleetEntry& entry) { entry.roles["source"] = entry.roles["landing"] = {}; }},
      {"not_armed", [](FleetEntry& entry) { entry.roles["sealer"] = entry.roles["landing"] = {}; }}};
  for (const auto& [mode, box, takes_part] : {std::tuple{Mode::offline, "ie-1", true},
                                              {Mode::offline, "ie-2", true},
                                              {Mode::offline, "uk-1", true},
                                              {Mode::offline, "us-1", false},
                                              {Mode::live, "ie-1", true},
                                              {Mode::live, "ie-2", false},
                                              {Mode::live, "uk-1", true}}) {
    for (const auto& [code, spoil] : faults) {
      StartRequest request;
      request.evidence.mode = mode;
      spoil(request.box(must(BoxName::parse(box))));
      EXPECT_EQ(request.blockers(), takes_part ? code : "") << text("{} in the mode {}", box, mode);
    }
  }
}

TEST(StartGate, OnlyALiveMoveNeedsTheRollbackRole) {
  for (const auto& [mode, code] : {std::pair{Mode::offline, ""}, {Mode::live, "not_armed"}}) {
    expect_blockers(
        {
            {"on the holder", code, [](StartRequest& r) { r.box(ie1).roles.erase("rollback"); }},
            {"on the target", code, [](StartRequest& r) { r.box(uk1).roles.erase("rollback"); }},
            {"stubbed", code,
             [](StartRequest& r) { r.box(uk1).stubs = {stub_that_stalls(uk1, "rollback")}; }},
        },
        mode);
  }
}

TEST(StartGate, AStubThatWouldStallTheMoveIsOneBlockerUnlessItIsOnlyForOtherApps) {
  StartRequest request;
  request.box(uk1).stubs = {stub_that_stalls(uk1, "landing")};
  request.box(uk1).roles["landing"] = {false, {"route.pause"}};
  EXPECT_EQ(request.blockers(), "not_armed");
  request.box(uk1).roles["landing"] = {true};
  request.box(uk1).stubs[0].apps = std::vector{shop};
  EXPECT_EQ(request.blockers(), "not_armed");
  request.box(uk1).stubs[0].apps = std::vector{must(AppName::parse("blog"))};
  EXPECT_EQ(request.blockers(), "");
}

TEST(StartGate, TheAskerAndBothBoxesNeedTheSameKeyAndAServiceNeedsItsGuardOnBoth) {
  expect_blockers({
      {"the asker's", "key_mismatch", [](StartRequest& r) { r.evidence.key_fingerprint = "another"; }},
      {"the holder's", "key_mismatch", [](StartRequest& r) { r.box(ie1).key_fingerprint = "another"; }},
      {"the target's", "key_mismatch", [](StartRequest& r) { r.box(uk1).key_fingerprint = "another"; }},
      {"on the holder", "not_guarded",
       [](StartRequest& r) {
         r.box(ie1).unguarded = {{acme, "add it"}};
       }},
      {"on the target", "not_guarded",
       [](StartRequest& r) {
         r.box(uk1).unguarded = {{acme, "add it"}};
       }},
      {"another service", "",
       [](StartRequest& r) {
         r.box(uk1).unguarded = {{must(HostName::parse("b")), "add it"}};
       }},
  });
}

TEST(StartGate, TheTargetMustBeAbleToTakeTheInstance) {
  expect_blockers({
      {"cordoned", "box_cordoned", [](StartRequest& r) { r.evidence.cordons.boxes = {uk1}; }},
      {"only the holder is cordoned", "", [](StartRequest& r) { r.evidence.cordons.boxes = {ie1}; }},
      {"an old copy", "target_has_host", [](StartRequest& r) { r.box(uk1).hosts = {{.host = acme}}; }},
      {"not declared", "app_unknown", [](StartRequest& r) { r.box(uk1).apps.clear(); }},
      {"not installed", "app_unknown", [](StartRequest& r) { r.app_on(uk1).problem = "no such user"; }},
      {"data_store: off", "no_data_store", [](StartRequest& r) { r.box(uk1).data_store.reset(); }},
      {"an unknown env format", "box_too_old",
       [](StartRequest& r) { r.box(ie1).hosts[0].env_format = "systemd"; }},
  });
}

TEST(StartGate, TheTargetNeedsAPortAndRoomForWhatIsNotStagedThere) {
  expect_blockers({
      {"an exact fit", "", [](StartRequest& r) { r.app_on(uk1).free_bytes = 100; }},
      {"a byte short", "no_space", [](StartRequest& r) { r.app_on(uk1).free_bytes = 99; }},
      {"it has grown", "no_space", [](StartRequest& r) { r.evidence.measured_bytes = 1001; }},
      {"no port", "no_space",
       [](StartRequest& r) { r.app_on(uk1).filled_by = {must(HostName::parse("b"))}; }},
      {"its own old row has the port", "", [](StartRequest& r) { r.app_on(uk1).filled_by = {acme}; }},
  });
  for (const auto& [staged_on, blockers] : {std::pair{uk1, ""}, {ie2, "no_space"}}) {
    StartRequest request;
    request.app_on(uk1).free_bytes = 0;
    request.evidence.record.staging = Staging{.target = staged_on};
    EXPECT_EQ(request.blockers(), blockers) << staged_on.str();
  }
}

TEST(StartGate, AnUnprovenStoreIsABlockerOnlyIfThereIsNoOther) {
  StartRequest request;
  request.evidence.store_objection = Refusal(RefusalCode::store_unproven, "run `rehome check`");
  EXPECT_EQ(request.blockers(), "store_unproven");
  request.box(uk1).at = stale_time;
  EXPECT_EQ(request.blockers(), "box_silent");
}

TEST(StartGate, APlanListsEveryBlockerAndTheMostBasicFirst) {
  StartRequest request;
  request.app_on(uk1).free_bytes = 0;
  request.box(ie2).at = stale_time;
  request.config.moves.modes.clear();
  EXPECT_EQ(request.blockers(), "mode_disabled, box_silent, no_space");
}

TEST(StartGate, APlanNamesWhatWouldStayBehind) {
  StartRequest request;
  request.app_on(ie1).exclude = {"cache/**"};
  request.app_on(ie1).outside = {"/var/log/shop"};
  std::vector<std::string> paths;
  for (const LeftBehind& left : plan_move(request.evidence).left)
    paths.push_back(text("{}:{}", left.box, left.path));
  EXPECT_EQ(join(paths), "ie-1:cache/**, ie-1:/var/log/shop");
}

TEST(StartGate, ARelocationNeedsNoSourceButRoomForTheCopyAndTheAskersKey) {
  StartRequest request;
  request.box(ie1).at = request.box(ie2).at = stale_time;
  request.evidence.copy_bytes = 1000;
  EXPECT_EQ(request.blockers(), "");
  request.evidence.copy_bytes = 1001;
  request.box(uk1).key_fingerprint = "another";
  EXPECT_EQ(request.blockers(), "key_mismatch, no_space");
}

TEST(StartGate, StagedRoundsAreReusedOnlyForTheSameBoxAndDataStore) {
  StartRequest request;
  const LaneId staged = LaneId::random();
  request.evidence.record.staging = Staging{{staged}, uk1};
  EXPECT_EQ(lane_to(request.evidence, uk1).id, staged);
  EXPECT_NE(lane_to(request.evidence, ie2).id, staged);
  request.box(uk1).data_store = DataStore{"file:///srv/other"};
  EXPECT_NE(lane_to(request.evidence, uk1).id, staged);
}

TEST(StartGate, ThePlannedMoveHasTheTargetsSoakAndNamesItsSealerOnlyIfItIsLive) {
  for (const Mode mode : {Mode::offline, Mode::live}) {
    StartRequest request;
    request.evidence.mode = mode;
    request.app_on(uk1).soak = 7s;
    const Move move = planned_move(request.evidence, plan_move(request.evidence), MoveId::random(), "ann");
    EXPECT_EQ(text("{}/{} to {}/{} by {}", move.from, move.source, move.to, move.target, move.requested_by),
              "ie/ie-1 to uk/uk-1 by ann");
    EXPECT_EQ(move.soak, 7s);
    EXPECT_EQ(move.sealer == ie1, mode == Mode::live);
  }
}

}  // namespace
}  // namespace rehome::testing
