// A live move: assembling ahead, what the cut costs, and the way back.
#include <unistd.h>

#include "plugins/data/archive/handlers.h"
#include "sdk/internal/os/system_info.h"
#include "tests/plugins/data/archive/live_fixture.h"
#include "tests/plugins/data/archive/watchers.h"

namespace rehome::testing {
namespace {

using ::testing::Contains;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;

class ArchiveLiveSeries : public ArchiveLive, public ::testing::WithParamInterface<unsigned> {};

TEST_P(ArchiveLiveSeries, OfRandomChangesArrivesAndComesBackThoughStepsAreCutShort) {
  std::mt19937 random(GetParam());
  Mutator here(source, GetParam());
  write_file(source / "app.db", database_bytes());
  change(source, here, 60);
  for (int i = 0; i < 5; ++i) {
    SCOPED_TRACE(i);
    if (random() % 3 == 0) let_the_clock_tick();
    const Round round = send_live(false);
    if (i > 0 && random() % 2 == 0) {
      fault = "archive.written";
      ASSERT_FALSE(archiving::apply(cut_short, {host, "", round, staging}));
      if (random() % 2 == 0) assemble_ahead();
    }
    must(apply(round));
    if (random() % 3 == 0) {
      fault = "archive.linked";
      static_cast<void>(archiving::assemble(cut_short, {staging, {}, "", true}));
    } else {
      const Path tree = assemble_ahead();
      ASSERT_EQ(digest_of(tree, cache), digest_of(tree));
    }
    change(source, here, 15);
  }
  const Round last = cut();
  ASSERT_EQ(last.files, digest_of(source));
  const TreeDescription left = describe_tree(source);
  ASSERT_EQ(describe_tree(landed), left);
  ASSERT_EQ(owners_in(landed), owners_in(source));

  Mutator there(landed, GetParam() + 1000);
  change(landed, there, 25);
  const Round back = send_back();
  ASSERT_EQ(back.files, digest_of(landed));
  staging = box.scratch() / "return";
  must(context.call(hooks::archive_apply, seeding(last)));
  must(apply(back));
  fs::remove_all(box.scratch() / "replica");
  const Path home = std::exchange(source, landed);
  const Path tree = assemble();
  EXPECT_EQ(digest_of(tree), back.files);
  EXPECT_EQ(describe_tree(tree), describe_tree(landed));
  EXPECT_EQ(owners_in(tree), owners_in(landed));
  EXPECT_EQ(describe_tree(home), left);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ArchiveLiveSeries, ::testing::Range(1U, 6U));

TEST_F(ArchiveLive, TheCutOpensOnlyWhatChangedAndAnOfflineOneEverything) {
  if (!has_reliable_times(source)) GTEST_SKIP() << "timestamps are not trusted on this file system";
  fill();
  let_the_clock_tick();
  prepare();
  write_file(source / "one/changed", "new");
  Round round;
  EXPECT_THAT(files_opened(source, [&] { round = send_live(true); }), ElementsAre("app.db", "one/changed"));
  const AssembleRequest request = assemble_request();
  const auto land = [&] {
    must(apply(round));
    EXPECT_EQ(digest_of(must(context.call(hooks::archive_assemble, request)).tree, cache), round.files);
  };
  Names opened = files_opened(staging / "tree", land);
  opened.erase("app.db");
  EXPECT_THAT(opened, ElementsAre("one/changed"));
  EXPECT_THAT(files_opened(source, [&] { send(); }), IsSupersetOf({"one/kept", "two/kept", "two/linked"}));
}

TEST_F(ArchiveLive, TheFirstRoundAfterARebootTrustsNoTimestamp) {
  if (!has_reliable_times(source)) GTEST_SKIP() << "timestamps are not trusted on this file system";
  fill();
  let_the_clock_tick();
  prepare();
  EXPECT_THAT(files_opened(source, [&] { send_live(false); }), Not(Contains("one/kept")));
  write_file(state_dir / "boots",
             replace_all(must(read_file(state_dir / "boots")), must(boot_id()), "earlier"));
  EXPECT_THAT(files_opened(source, [&] { send_live(false); }), Contains("one/kept"));
  EXPECT_THAT(files_opened(source, [&] { send_live(false); }), Not(Contains("one/kept")));
}

TEST_F(ArchiveLive, TheCutSyncsWhatChangedAndTheFileSystemOnlyIfThatIsMuch) {
  fill();
  prepare();
  for (int i = 0; i < 200; ++i) write_file(source / text("many/{}", i), "");
  Round round = send_live(false);
  const auto applying = [&] { must(archiving::apply(cut_short, {host, "", round, staging})); };
  EXPECT_THAT(paths_synced(applying), Contains("everything"));
  assemble_ahead();

  write_file(source / "one/changed", "new");
  round = send_live(true);
  const AssembleRequest request = assemble_request();
  const Path tree = fs::canonical(staging / "tree");
  const Names applied = paths_synced(applying);
  const Names assembled = paths_synced([&] { must(archiving::assemble(cut_short, request)); });
  for (const Names& synced : {applied, assembled}) {
    EXPECT_THAT(synced, IsSupersetOf(Names{tree, tree / "one", tree / "one/changed"}));
    EXPECT_THAT(synced, Not(Contains("everything")));
    EXPECT_THAT(synced, Not(Contains((tree / "two").native())));
  }
  EXPECT_THAT(assembled, Contains((tree / "app.db").native()));
}

TEST_F(ArchiveLive, ALastRoundWithTooManyChangesToListArrives) {
  fill();
  prepare();
  for (int i = 0; i < 2100; ++i) write_file(source / text("many/{}", i), "");
  cut();
  EXPECT_EQ(describe_tree(landed), describe_tree(source));
}

TEST_F(ArchiveLive, LinksFollowWhatTheyShareThroughEveryChangeOfIt) {
  fill();
  fs::create_hard_link(source / "app.db", source / "one/database too");
  write_file(source / "late", "no database yet");
  fs::create_hard_link(source / "late", source / "two/late too");
  set_mode(source / "two", 0555);
  prepare();
  EXPECT_FALSE(fs::exists(staging / "tree/app.db"));
  write_at(source / "two/linked", 0, "T");
  const timespec mtime = status_of(source / "late").st_mtim;
  write_file(source / "late", database_bytes());
  set_mtime(source / "late", mtime.tv_sec, mtime.tv_nsec);
  cut();
  EXPECT_EQ(describe_tree(landed), describe_tree(source));
}

TEST_F(ArchiveLive, TheLastUserGetsEverythingWhateverAnEarlierCallBegan) {
  if (::geteuid() != 0) GTEST_SKIP() << "chown needs root";
  fill();
  prepare("nobody");
  EXPECT_NE(status_of(staging / "tree/two/kept").st_uid, 0U);
  cut_short.is_out_of_time = [&] { return status_of(staging / "tree/one/changed").st_uid == 0; };
  EXPECT_EQ(error_in(archiving::assemble(cut_short, {staging, {}, "", true})).code, Code::cancelled);
  for (const auto& [path, owner] : owners_in(assemble_ahead("nobody"))) EXPECT_NE(owner.first, 0U) << path;
  cut();
  EXPECT_EQ(owners_in(landed), owners_in(source));
  EXPECT_EQ(describe_tree(landed), describe_tree(source));
}

TEST_F(ArchiveLive, TheStagedTreeIsOutOfOtherUsersReach) {
  fill();
  fs::create_directory(staging);
  set_mode(staging, 0755);
  prepare();
  EXPECT_EQ(status_of(staging).st_mode & ALLPERMS, private_directory);
}

TEST_F(ArchiveLive, AStagingOfTheFirstFormatIsCarriedOn) {
  fill();
  must(apply(send_live(false)));
  write_file(staging / "applied.json", text(R"({{"format":1,"rounds":["{}"],"assembled":false}})", *latest));
  write_file(source / "one/changed", "new");
  cut();
  EXPECT_EQ(describe_tree(landed), describe_tree(source));
}

TEST_F(ArchiveLive, ASurveyThatRemembersAgreesWithOneThatDoesNot) {
  fill();
  write_file(source / "late", "no database, for now");
  write_file(source / "late-wal", std::string(32, '\0'));
  write_file(source / ".app.db-litestream/copy", database_bytes());
  int aliases = 0;
  const auto expect_databases = [&](const std::vector<Path>& expected) {
    const Path alias = box.scratch() / text("alias-{}", ++aliases);
    fs::create_symlink(source, alias);
    const Survey fresh = must(context.call(hooks::archive_survey, {alias, selection}));
    EXPECT_EQ(fresh.databases, expected);
    let_the_clock_tick();
    for (int i = 0; i < 2; ++i) EXPECT_TRUE(encode(must(survey())) == encode(fresh)) << aliases;
  };
  expect_databases({"app.db"});
  const timespec mtime = status_of(source / "late").st_mtim;
  write_at(source / "late", 0, database_bytes(""));
  set_mtime(source / "late", mtime.tv_sec, mtime.tv_nsec);
  expect_databases({"app.db", "late"});
  write_file(source / "app.db", "");
  expect_databases({".app.db-litestream/copy", "late"});
  selection.databases = {"*.db"};
  expect_databases({});
  selection.databases = {"late"};
  expect_databases({"late"});
  selection.max_bytes = 10;
  EXPECT_THAT(error_in(survey()).reason, HasSubstr("max_bytes"));
}

TEST_F(ArchiveLive, TheWayBackSendsOnlyWhatChangedWhateverTheSeedsTimesAndHoles) {
  fill();
  write_file(source / "large", random_bytes(mib) + std::string(mib, '\0'));
  write_file(source / "app.db-wal", "");
  write_file(source / "cache/left", "behind");
  selection.exclude = {"cache"};
  const Round last = cut();
  const std::string learnt = must(read_file(cache));
  EXPECT_THAT(must(context.call(hooks::archive_send, request_back())).segments, IsEmpty());

  punch(source / "large", mib, mib / 2);
  const timespec mtime = status_of(landed / "large").st_mtim;
  set_mtime(source / "large", mtime.tv_sec);
  set_mtime(source / "two", 1000);
  write_at(landed / "large", mib + 5, "written on the target");
  const Round back = send_back();
  EXPECT_LT(stored_size(back), 4 * kib);
  EXPECT_EQ(must(read_file(cache)), learnt);

  Round seeded = last;
  seeded.base = RoundId::random();
  fault = "archive.written";
  EXPECT_FALSE(archiving::apply(cut_short, seeding(seeded)));
  must(context.call(hooks::archive_apply, seeding(seeded)));
  must(apply(back));
  must(context.call(hooks::archive_apply, seeding(seeded)));
  const Path tree = assemble();
  EXPECT_EQ(digest_of(tree), back.files);
  EXPECT_THAT(must(list_directory(tree)), ElementsAre("app.db", "large", "one", "two"));
}

TEST_F(ArchiveLive, TheWayBackNeedsWhatWasLearntAndASeedThatIsTheRound) {
  fill();
  const Round last = cut();
  write_at(cache, 30, "damage");
  EXPECT_EQ(error_in(context.call(hooks::archive_send, request_back())).code, Code::not_found);
  fs::remove(cache);
  EXPECT_EQ(error_in(context.call(hooks::archive_send, request_back())).code, Code::not_found);

  write_file(source / "one/changed", "since");
  EXPECT_EQ(error_in(context.call(hooks::archive_apply, seeding(last))).code, Code::corrupt);
  EXPECT_EQ(error_in(context.call(hooks::archive_assemble, assemble_request())).code, Code::not_found);
}

}  // namespace
}  // namespace rehome::testing
