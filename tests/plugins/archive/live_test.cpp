// A live move: assembling ahead, what the cut costs, and the way back.
#include <sys/xattr.h>
#include <unistd.h>

#include "plugins/archive/handlers.h"
#include "sdk/support/users.h"
#include "tests/plugins/archive/mutator.h"
#include "tests/plugins/archive/watchers.h"

namespace rehome::testing {
namespace {

using ::testing::Contains;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;

void set_mode(const Path& path, mode_t mode) { check(::chmod(path.c_str(), mode)); }

std::vector<Path> all_below(const Path& top) {
  std::vector<Path> paths(fs::recursive_directory_iterator{top}, {});
  std::sort(paths.begin(), paths.end());
  return paths;
}

// Random changes, after which some names are read-only, setuid, setgid, or another user's.
void change(const Path& top, Mutator& mutator, int count) {
  for (const Path& path : all_below(top)) {
    const mode_t mode = status_of(path).st_mode;
    if ((mode & S_IWUSR) == 0) set_mode(path, (mode & ALLPERMS) | S_IWUSR);
  }
  for (int i = 0; i < count; ++i) mutator.mutate();
  const User nobody = must(find_user("nobody"));
  for (const Path& path : all_below(top)) {
    const struct stat status = status_of(path);
    if (::geteuid() == 0 && path.filename() == "a b" && status.st_uid == 0)
      check(::lchown(path.c_str(), nobody.uid, nobody.gid));
    if (S_ISLNK(status.st_mode)) continue;
    if (path.filename() == "a0") set_mode(path, 0555);
    if (path.filename() == "b" && (status.st_mode & S_ISUID) == 0) set_mode(path, 06755);
    if (path.filename() == "a") ::removexattr(path.c_str(), "user.0");
  }
}

std::map<Path, std::pair<uid_t, gid_t>> owners_in(const Path& top) {
  std::map<Path, std::pair<uid_t, gid_t>> owners;
  for (const Path& path : all_below(top)) {
    owners[path.lexically_relative(top)] = {status_of(path).st_uid, status_of(path).st_gid};
  }
  return owners;
}

class ArchiveLive : public ArchiveTest {
 protected:
  ArchiveLive() {
    cut_short.on_fault = [this](const std::string& point) -> Status {
      return point == fault ? waiting(Code::other, "cut short") : Status();
    };
  }

  void fill() {
    for (const char* name : {"one/changed", "one/kept", "two/kept", "two/linked"})
      write_file(source / name, name);
    fs::create_hard_link(source / "two/linked", source / "two/linked too");
    set_xattr(source / "two/kept", "user.note", "kept");
    set_mode(source / "two/kept", 04555);
    write_file(source / "app.db", database_bytes());
  }

  void prepare(const std::string& user = "") {
    must(apply(send_live(false)));
    digest_of(assemble_ahead(user), cache);
  }

  // Ends the move, and gives its last round.
  Round cut() {
    Round round = send_live(true);
    for (const Path& database : databases) round.databases.push_back({database});
    must(apply(round));
    const Path tree = assemble();
    EXPECT_EQ(digest_of(tree, cache), round.files);
    must(rename_durably(tree, landed));
    return round;
  }

  SendRequest request_back() {
    const std::vector<Path> found = must(context.call(hooks::archive_survey, {landed, selection})).databases;
    databases = found;
    return {.host = host,
            .dir = landed,
            .selection = selection,
            .databases = found,
            .prefix = "back/",
            .round = RoundId::random(),
            .base = latest,
            .stopped = true,
            .learnt = cache};
  }

  Round send_back() {
    const SendRequest request = request_back();
    return accept(request, must(context.call(hooks::archive_send, request)));
  }

  ApplyRequest seeding(const Round& round) const {
    return {.host = host, .round = round, .staging = staging, .seed = source, .selection = selection};
  }

  Path cache = box.scratch() / "cache";
  Path landed = box.scratch() / "landed";
  WatchedCall cut_short{box};
  std::string fault;
};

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
  const Picture left = picture_of(source);
  ASSERT_EQ(picture_of(landed), left);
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
  EXPECT_EQ(picture_of(tree), picture_of(landed));
  EXPECT_EQ(owners_in(tree), owners_in(landed));
  EXPECT_EQ(picture_of(home), left);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ArchiveLiveSeries, ::testing::Range(1U, 6U));

TEST_F(ArchiveLive, TheCutOpensOnlyWhatChangedAndAnOfflineOneEverything) {
  if (!has_true_times(source)) GTEST_SKIP() << "timestamps are not trusted on this file system";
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
  EXPECT_EQ(picture_of(landed), picture_of(source));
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
  EXPECT_EQ(picture_of(landed), picture_of(source));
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
  EXPECT_EQ(picture_of(landed), picture_of(source));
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
  EXPECT_EQ(picture_of(landed), picture_of(source));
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
