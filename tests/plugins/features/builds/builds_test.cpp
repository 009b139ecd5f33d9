#include <gmock/gmock.h>

#include <thread>

#include "plugins/features/builds/build_state.h"
#include "plugins/features/builds/catalogue.h"
#include "plugins/features/builds/installer.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/crypto/signing.h"
#include "tests/kit/test_box.h"

namespace rehome::builds {
namespace {

using namespace rehome::testing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

VersionName named(const char* version) { return must(VersionName::parse(version)); }

class Builds : public ::testing::Test {
 protected:
  explicit Builds(const std::string& yaml = "") : box("log_level: error\n" + yaml) {
    must(write_durably(box.scratch() / "signing.pem", signer.file_text()));
    publish("v1");
    promote("v1");
  }

  PlacedInstance place(const std::string& name) {
    const HostName host = must(HostName::parse(name));
    const Record record{host, "acme", app.name, Incarnation::random(), info.region, info.name, 1};
    must(context.call(hooks::registry_ensure_row, {host, app.name, record.incarnation}));
    return {record, disk.locate(host, app)};
  }
  void publish(const char* version) {
    must(write_durably(box.scratch() / "program", text("this is {}", version)));
    must(context.call(hooks::builds_publish,
                      {app.name, named(version), box.scratch() / "program", box.scratch() / "signing.pem"}));
  }
  void promote(const char* version) {
    must(context.call(hooks::builds_promote, {app.name, named(version), must(ChannelName::parse("stable"))}));
  }
  void alter_manifest(const char* version, const std::function<void(Manifest&)>& alter) {
    const ObjectAddress address = manifest_address(app.name, named(version));
    Manifest manifest = must(read_object<Manifest>(context, box.key(), address)).value();
    alter(manifest);
    must(put_bytes(context, address, encrypt_object(box.key(), address, manifest)));
  }
  Move move_in(State state) const {
    return {MoveId::random(), Mode::offline, state, info.region,       info.region,
            info.name,        info.name,     {},    {LaneId::random()}};
  }
  Result<Program> start() { return context.call(hooks::builds_before_exec, shop); }
  void install(bool full = true) { must(context.call(hooks::builds_install, {{shop}, full})); }
  StoredBuildState stored_state(const Record& record) { return {context, box.key(), record, "", info.name}; }
  Path state_file(const Record& record) { return box.store_dir() / stored_state(record).address().key; }
  Path decision_file() const { return shop.instance.build.parent_path() / "decision.json"; }
  BuildCopy copy_of(const Record& record) {
    return must(context.call(hooks::registry_build_copy, {record.host})).copy.value();
  }
  std::vector<std::string> cached_builds() const {
    std::vector<std::string> names = must(list_directory(disk.builds_of(app.name)));
    std::erase(names, ".lock");
    return names;
  }

  TestBox box;
  Context& context = box.context();
  const BoxInfo& info = box.config().box;
  Disk disk{info.data_dir};
  SigningKey signer = SigningKey::generate();
  App app{.name = must(AppName::parse("shop")), .builds = BuildSource{.trust = {signer.public_key()}}};
  PlacedInstance shop = place("shop.example");
};

// The instance has run v1, and sleeps.
class BuildsOfASleeper : public Builds {
 protected:
  BuildsOfASleeper() {
    app.sleep.emplace();
    shop.instance.app = app;
    must(start());
    install(false);
  }

  void heartbeat() { must(context.call(hooks::builds_install, {{}, true, {app}})); }
  void release(const char* version) {
    publish(version);
    promote(version);
    heartbeat();
  }
  void command(BuildWish wish, const char* version = nullptr) {
    must(
        context.call(hooks::builds_wish,
                     {shop.record, wish, version != nullptr ? std::optional(named(version)) : std::nullopt}));
    ++shop.record.revision;
  }
  // The store is away meanwhile.
  Result<Program> wake() {
    must(rename_durably(box.store_dir(), box.scratch() / "away"));
    Result<Program> program = context.call(hooks::builds_before_wake, shop);
    must(rename_durably(box.scratch() / "away", box.store_dir()));
    return program;
  }
  BuildState stored() { return must(stored_state(shop.record).read()).state.value(); }
};

TEST_F(BuildsOfASleeper, APromotionRunsAtTheNextWakeAndAPassStoresThatWithoutNamingTheInstance) {
  const BuildCopy before = copy_of(shop.record);
  EXPECT_EQ(must(wake()).build, "v1");
  EXPECT_EQ(copy_of(shop.record), before);
  release("v2");
  EXPECT_EQ(must(read_file(must(wake()).path)), "this is v2");
  EXPECT_EQ(must(context.call(hooks::builds_last_ran, shop.instance)).build, "v2");
  EXPECT_EQ(stored().executed->version, named("v1"));
  heartbeat();
  EXPECT_EQ(stored().executed->version, named("v2"));
}

TEST_F(BuildsOfASleeper, AWakeThatFallsBackToTheStoreGetsThePromotionToo) {
  release("v2");
  EXPECT_EQ(must(start()).build, "v2");
}

TEST_F(BuildsOfASleeper, AWakeWaitsUntilTheInstallerHasSeenACommand) {
  release("v2");
  command(BuildWish::hold);
  EXPECT_EQ(error_in(wake()).outcome, Outcome::wait);
  install(false);
  EXPECT_EQ(must(wake()).build, "v1");
  command(BuildWish::update);
  install(false);
  EXPECT_EQ(must(wake()).build, "v2");
  heartbeat();
  EXPECT_EQ(stored().request->status, RequestStatus::done);
}

TEST_F(BuildsOfASleeper, ACommandThatMissedAWakeIsKeptAndBringsNoOlderBuildBack) {
  release("v2");
  must(wake());
  command(BuildWish::hold);
  command(BuildWish::pin);
  EXPECT_EQ(stored().pin->version, named("v1"));
  install(false);
  EXPECT_EQ(must(wake()).build, "v2");
  EXPECT_TRUE(stored().manual);
  EXPECT_EQ(stored().pin->version, named("v2"));
  EXPECT_EQ(stored().executed->version, named("v2"));
}

TEST_F(BuildsOfASleeper, ABuildThatFailsItsVerificationLeavesTheLastOneToWake) {
  publish("v2");
  alter_manifest("v2", [](Manifest& manifest) { manifest.signature.clear(); });
  promote("v2");
  heartbeat();
  EXPECT_EQ(must(wake()).build, "v1");
}

TEST_F(BuildsOfASleeper, WhatItLastRanOrIsPinnedToIsNotPruned) {
  release("v2");
  command(BuildWish::pin, "v2");
  install(false);
  for (const char* version : {"v3", "v4"}) release(version);
  for (int passes = 0; passes < 3; ++passes) heartbeat();
  EXPECT_THAT(cached_builds(), ElementsAre("v1", "v2", "v4"));
}

TEST_F(Builds, AnUnsignedOrAlteredBuildIsNeverStagedAndTheLastOneGoesOn) {
  must(start());
  const Manifest first = must(Catalogue(context, box.key()).manifest(app.name, named("v1")));
  const std::map<const char*, std::function<void(Manifest&)>> ways{
      {"unsigned", [](Manifest& manifest) { manifest.signature.clear(); }},
      {"other-digest", [&](Manifest& manifest) { manifest.sha256 = first.sha256; }},
      {"other-bytes", [&](Manifest& manifest) { manifest.segments = first.segments; }},
      {"no-bytes", [&](Manifest& manifest) { manifest.segments.clear(); }},
      {"other-signer", [](Manifest& manifest) {
         const SigningKey stranger = SigningKey::generate();
         manifest.key = stranger.public_key();
         manifest.signature = stranger.sign(manifest.signed_text());
       }}};
  for (const auto& [version, alter] : ways) {
    publish(version);
    alter_manifest(version, alter);
    promote(version);
    install(false);
    EXPECT_THAT(must(read_decision(info, shop.record)).value().failure, HasSubstr(version));
    EXPECT_EQ(must(start()).build, "v1");
    EXPECT_THAT(cached_builds(), ElementsAre("v1"));
  }
}

TEST_F(Builds, ARetainedProgramThatWasAlteredIsFetchedAgainAndNeverRunWithoutTheStore) {
  const Path program = must(start()).path;
  EXPECT_EQ(must(context.call(hooks::builds_last_ran, shop.instance)).path, program);
  must(write_durably(program, "this is v0", 0755));
  EXPECT_FALSE(context.call(hooks::builds_last_ran, shop.instance));
  EXPECT_EQ(must(read_file(must(start()).path)), "this is v1");
}

TEST_F(Builds, ACorruptStateOrDecisionFileRefusesTheExecAndIsNeverWrittenOver) {
  must(start());
  for (const Path& file : {state_file(shop.record), decision_file()}) {
    const std::string whole = must(read_file(file));
    must(write_durably(file, "rubbish"));
    EXPECT_THAT(error_in(start()).reason, HasSubstr("unreadable"));
    install();
    EXPECT_EQ(must(read_file(file)), "rubbish");
    must(write_durably(file, whole));
    EXPECT_TRUE(start());
  }
}

TEST_F(Builds, AStateThatTheStoreHasLostOrPutBackDoesNotTakeTheInstanceBack) {
  must(start());
  const std::string old = must(read_file(state_file(shop.record)));
  publish("v2");
  must(context.call(hooks::builds_wish, {shop.record, BuildWish::update, named("v2")}));
  EXPECT_EQ(must(start()).build, "v2");
  must(write_durably(state_file(shop.record), old));
  EXPECT_EQ(must(start()).build, "v2");
  must(remove_durably(state_file(shop.record)));
  EXPECT_EQ(must(start()).build, "v2");
}

TEST_F(Builds, AStateThatCannotBeWrittenRefusesTheExec) {
  must(write_durably(box.store_dir() / "build-states", "in the way"));
  EXPECT_THAT(error_in(start()).reason, HasSubstr("cannot be written"));
}

TEST_F(Builds, AMovedInstanceWithNoStateAtAllNeverReadsAsNew) {
  shop.record.generation = 2;
  EXPECT_THAT(error_in(start()).reason, HasSubstr("rehome build pin"));
  EXPECT_FALSE(context.call(hooks::builds_wish, {shop.record, BuildWish::pin, named("v1")}));
  must(context.call(hooks::builds_wish, {shop.record, BuildWish::pin, named("v1"), true}));
  EXPECT_EQ(must(start()).build, "v1");
}

TEST_F(Builds, AWishWaitsWhileOnlyTheHoldersCopyKnowsTheState) {
  must(start());
  must(remove_durably(state_file(shop.record)));
  EXPECT_EQ(error_in(context.call(hooks::builds_wish, {shop.record, BuildWish::hold})).outcome,
            Outcome::wait);
  install();
  EXPECT_TRUE(must(context.call(hooks::builds_wish, {shop.record, BuildWish::hold})).executed == named("v1"));
}

TEST_F(Builds, ARequestForTheChannelsBuildGetsTheNewestPromotion) {
  must(start());
  publish("v2");
  promote("v2");
  must(context.call(hooks::builds_wish, {shop.record, BuildWish::update}));
  EXPECT_EQ(must(start()).build, "v2");
}

TEST_F(Builds, AReturnIsCarriedFromTheCopyWhenStateAndDecisionAreUnreadable) {
  must(start());
  shop.record.move = move_in(State::rolling_back);
  must(context.call(hooks::registry_hold, {shop.record.host, "rb_1"}));
  for (const Path& file : {state_file(shop.record), decision_file()}) must(write_durably(file, "rubbish"));
  EXPECT_EQ(must(context.call(hooks::builds_carry, shop)).build.value().version, named("v1"));
}

TEST_F(Builds, TheSameBytesCanBeSignedAnewWithAnotherKey) {
  must(start());
  signer = SigningKey::generate();
  must(write_durably(box.scratch() / "signing.pem", signer.file_text()));
  shop.instance.app.builds = BuildSource{.trust = {signer.public_key()}};
  publish("v1");
  EXPECT_EQ(must(start()).build, "v1");
}

TEST_F(Builds, ACarriedStateAppliesUnlessTheBoxsOwnIsStrictlyNewer) {
  publish("v2");
  const Build second = must(Catalogue(context, box.key()).manifest(app.name, named("v2"))).build;
  must(start());
  shop.record.generation = 3;
  const ArrivalRequest arrival{shop.record, shop.instance, {new_state(shop.record), second}};
  must(context.call(hooks::builds_adopt, arrival));
  EXPECT_FALSE(context.call(hooks::builds_last_ran, shop.instance));
  EXPECT_TRUE(must(stored_state(shop.record).read()).state.value().arrived_with == second);
  EXPECT_EQ(must(start()).build, "v2");
  must(context.call(hooks::builds_adopt, arrival));
  EXPECT_FALSE(copy_of(shop.record).state.arrived_with);
}

TEST_F(Builds, RacingWritersLoseNoUpdate) {
  std::atomic<int64_t> written = 0;
  std::vector<std::jthread> writers(8);
  for (std::jthread& writer : writers) {
    writer = std::jthread([&] {
      std::optional<VersionedState> remembered;
      for (int i = 0; i < 20; ++i) {
        const auto add_one = [&](const std::optional<BuildState>& stored) {
          BuildState state = stored.value_or(new_state(shop.record));
          ++state.generation;
          return state;
        };
        const Result<VersionedState> done = stored_state(shop.record).change(add_one, remembered);
        if (done) remembered = *done;
        written += done ? 1 : 0;
      }
    });
  }
  writers.clear();
  EXPECT_GE(written, 20);
  EXPECT_EQ(must(stored_state(shop.record).read()).state.value().generation, 1 + written);
}

TEST_F(Builds, AnotherAccountsDecisionFileChangesNothing) {
  publish("v2");
  const Build second = must(Catalogue(context, box.key()).manifest(app.name, named("v2"))).build;
  install();
  must(context.call(hooks::builds_wish, {shop.record, BuildWish::hold}));
  const Decision foreign{"other", app.name, shop.record.incarnation, {"stable", {}, true}, Channel{second},
                         second,  second};
  must(save_document(decision_file(), foreign));
  EXPECT_EQ(must(start()).build, "v1");
}

TEST_F(Builds, TheCarryNeedsAHeldRowAndWritesOnlyWhatChangesTheState) {
  must(start());
  publish("v2");
  alter_manifest("v2", [](Manifest& manifest) { manifest.signature.clear(); });
  must(context.call(hooks::builds_wish, {shop.record, BuildWish::update, named("v2")}));
  shop.record.move = move_in(State::sealing);
  EXPECT_THAT(error_in(context.call(hooks::builds_carry, shop)).reason, HasSubstr("not held"));
  must(context.call(hooks::registry_hold, {shop.record.host, "mv_1"}));
  const BuildState carried = must(context.call(hooks::builds_carry, shop)).state.value();
  EXPECT_EQ(carried.request.value().status, RequestStatus::failed);
  EXPECT_EQ(carried.executed.value().version, named("v1"));
  const std::string stored = must(read_file(state_file(shop.record)));
  EXPECT_TRUE(must(context.call(hooks::builds_carry, shop)).state == carried);
  EXPECT_EQ(must(read_file(state_file(shop.record))), stored);
}

TEST_F(Builds, WhatNothingNeedsIsPrunedUnlessAStateIsUnread) {
  must(start());
  publish("v2");
  promote("v2");
  const auto after_passes = [&] {
    for (int pass = 0; pass < 3; ++pass) install();
    return cached_builds();
  };
  EXPECT_THAT(after_passes(), ElementsAre("v1", "v2"));
  must(start());
  const std::string whole = must(read_file(state_file(shop.record)));
  must(write_durably(state_file(shop.record), "rubbish"));
  EXPECT_THAT(after_passes(), ElementsAre("v1", "v2"));
  EXPECT_TRUE(copy_of(shop.record).unread);
  must(write_durably(state_file(shop.record), whole));
  EXPECT_THAT(after_passes(), ElementsAre("v2"));
}

class TracedBuilds : public Builds {
 protected:
  TracedBuilds() : Builds("trace: [store]") {}

  static std::vector<std::string> requests_of(const std::function<void()>& work) {
    ::testing::internal::CaptureStderr();
    work();
    const std::string log = ::testing::internal::GetCapturedStderr();
    std::vector<std::string> hooks;
    for (const std::string_view word : split(log, ' ')) {
      if (word.starts_with("store.")) hooks.emplace_back(word);
    }
    return hooks;
  }
};

TEST_F(TracedBuilds, TheUsualStartMakesOneRequestAndAPinnedOneReadsFirst) {
  install();
  EXPECT_THAT(requests_of([&] { must(start()); }), ElementsAre("store.put"));
  EXPECT_THAT(requests_of([&] { must(start()); }), ElementsAre("store.put"));
  must(context.call(hooks::builds_wish, {shop.record, BuildWish::pin}));
  install();
  EXPECT_THAT(requests_of([&] { must(start()); }), ElementsAre("store.get", "store.put"));
}

TEST_F(TracedBuilds, AnIdlePassMakesTwoRequestsWhateverTheNumberOfInstances) {
  InstallRequest all{.full = true};
  for (int i = 0; i < 20; ++i) all.instances.push_back(place(text("t{}.example", i)));
  // The first writes the states, and the second reads what has thus changed.
  for (int pass = 0; pass < 2; ++pass) must(context.call(hooks::builds_install, all));
  EXPECT_THAT(requests_of([&] { must(context.call(hooks::builds_install, all)); }),
              ElementsAre("store.list", "store.get"));
}

// An unreadable state is read again at every turn, so only taking turns gets a pass beyond the first few.
class Refreshes : public Builds {
 protected:
  explicit Refreshes(const char* budget = "0")
      : Builds(text("plugins: {{builds: {{library: builds, config: {{refresh_budget: \"{}\"}}}}}}", budget)) {
  }

  void place_unreadable(int count) {
    for (int i = 0; i < count; ++i) {
      const Record& record = all.instances.emplace_back(place(text("t{:04}.example", i))).record;
      must(context.call(hooks::registry_set_build_copy, {new_state(record)}));
      must(write_durably(state_file(record), "rubbish"));
    }
  }
  // Runs a full pass, and returns how many instances, counted from the first, have been refreshed so far.
  size_t pass() {
    must(context.call(hooks::builds_install, all));
    while (done < all.instances.size() && copy_of(all.instances[done].record).unread) ++done;
    return done;
  }

  InstallRequest all{.full = true};
  size_t done = 0;
};

TEST_F(Refreshes, ResumeWhereTheLastFullOneStoppedWhateverAPartialOneDoes) {
  place_unreadable(4);
  EXPECT_EQ(pass(), 1);
  must(context.call(hooks::builds_install, {{all.instances[3]}}));
  EXPECT_TRUE(copy_of(all.instances[3].record).unread);
  EXPECT_EQ(pass(), 2);
}

class ManyRefreshes : public Refreshes {
 protected:
  // Each pass also visits every instance that is done, so many short ones take long.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  ManyRefreshes() : Refreshes("500ms") {}
#else
  ManyRefreshes() : Refreshes("100ms") {}
#endif
};

TEST_F(ManyRefreshes, ReachEachOfAThousandInstancesThoughTheBudgetRunsOut) {
  place_unreadable(1000);
  ASSERT_LT(pass(), 1000);
  for (size_t before = done; done < 1000; before = done) ASSERT_GT(pass(), before);
}

}  // namespace
}  // namespace rehome::builds
