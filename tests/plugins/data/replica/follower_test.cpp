// Live rounds: what the follower saves, when it doubts, and how it treats the app.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/wal/database_location.h"
#include "plugins/data/replica/wal/locks.h"
#include "plugins/data/replica/wal/wal_format.h"
#include "plugins/lib/process/open_files.h"
#include "sdk/internal/store/document.h"
#include "tests/plugins/data/replica/live_fixture.h"

namespace rehome::testing {
namespace {

std::string change_row(int id) { return text("UPDATE t SET body = randomblob(1000) WHERE id = {};", id); }
std::string delete_row(int id) { return text("DELETE FROM t WHERE id = {};", id); }

class Follower : public LiveTest {
 protected:
  Follower() { app.run("PRAGMA journal_mode = wal;" + add_rows(2000) + "PRAGMA wal_checkpoint(TRUNCATE)"); }

  replica::WalIndex index() const { return must(replica::WalIndex::read(must(File::open(shm, O_RDONLY)))); }

  bool is_locked(replica::LockRange range) const {
    return held_by_others(must(File::open(shm, O_RDONLY)), range) != replica::Held::no;
  }

  // Leaves a long log, checkpointed in part, on which the follower has no pin.
  void make_follower_let_the_log_restart() {
    app.run("PRAGMA wal_autocheckpoint = 0;" + add_rows(4500));
    live_round();
    with_follower_paused([&] { app.run("PRAGMA wal_checkpoint(PASSIVE);" + change_row(1)); });
    live_round();
  }

  void expect_cut_to_read_everything() {
    const int64_t size = cut().databases.at(0).size;
    EXPECT_EQ(bytes_read, size);
  }

  void expect_exact_round() {
    const Round round = live_round();
    EXPECT_EQ(round.databases.at(0).digest.str(), digest_of(db).str());
  }

  void expect_no_sidecar() const {
    EXPECT_FALSE(must(is_present(wal)));
    EXPECT_FALSE(must(is_present(shm)));
  }

  // In the app's own database and in the copy, after the cut.
  void expect_rows(int rows) {
    expect_staged_as_sqlite_recovers();
    EXPECT_EQ(staged_rows(), std::to_string(rows));
    EXPECT_EQ(App(db).run("SELECT count(*) FROM t"), std::to_string(rows));
  }

  void await_a_later_clock_tick() const {
    ASSERT_TRUE(
        eventually([&] { return replica::is_settled(replica::stamp_of(must(inspect(db))), Time::now()); }));
  }

  std::vector<ProcessId> plugin_readers() {
    return must(box.context().call(hooks::replica_readers, {host})).readers;
  }

  Path shm = dir / "app.db-shm";
  App app{db};
};

TEST_F(Follower, LaterRoundsReadWhatChangedAndWriteNoHashFile) {
  live_round();
  EXPECT_EQ(bytes_read, size_of(db));
  const auto hash_files = [&] {
    auto files = contents_of(box.scratch() / "state");
    files.merge(contents_of(memory));
    std::erase_if(files, [](const auto& file) { return !file.first.ends_with(".hashes"); });
    return files;
  };
  const auto before = hash_files();
  ASSERT_EQ(before.size(), 2);
  for (const char* mode : {"PASSIVE", "FULL", "RESTART", "TRUNCATE"}) {
    app.run(change_row(7) + text("PRAGMA wal_checkpoint({})", mode));
    app.run(change_row(900));
    EXPECT_TRUE(live_round().databases.at(0).whole);
    EXPECT_LT(bytes_read, a_few_pages) << mode;
  }
  app.run(change_row(1500) + "PRAGMA wal_checkpoint(TRUNCATE)");
  app.close();
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
  EXPECT_EQ(hash_files(), before);
}

TEST_F(Follower, ADatabaseGrowsAcrossTheLockPageWhileItIsFollowed) {
  // The header's page count makes SQLite take the hole for pages in use, and add new ones after it.
  app.close();
  std::filesystem::resize_file(db, 1024 * mib - 8192);
  overwrite(db, 28, std::string("\0\x03\xff\xfe", 4));
  app.run(change_row(1));
  live_round();
  app.run(add_rows(40));
  EXPECT_GT(live_round().databases.at(0).size, 1024 * mib + 4096);
  EXPECT_LT(bytes_read, mib);
  app.close();
  cut();
  EXPECT_EQ(staged_rows(), "2040");
}

TEST_F(Follower, ARoundFromTheSameBaseAgainStillHasWhatTheLostOneHad) {
  live_round();
  app.run(change_row(7) + "PRAGMA wal_checkpoint(TRUNCATE)");
  must(replica::send_round(box.context(), box.key(), live_request(false), followers));
  app.run(change_row(900));
  app.kill();
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
}

TEST_F(Follower, RoundsUnderABusyWriterAreAsOfOneCommit) {
  app.repeat("PRAGMA wal_autocheckpoint = 30; BEGIN; DELETE FROM t WHERE id = (SELECT min(id) FROM t);" +
             add_rows(1) + "COMMIT");
  const Path copy = box.scratch() / "copy.db";
  int whole = 0;
  EXPECT_TRUE(eventually([&] {
    if (!live_round().databases.at(0).whole) return false;
    must(verify(staged.at("app.db")));
    std::filesystem::copy_file(staged.at("app.db"), copy, std::filesystem::copy_options::overwrite_existing);
    EXPECT_EQ(Sql(copy).run("SELECT count(*) FROM t"), "2000");
    return ++whole == 10;
  }));
}

TEST_F(Follower, ItWritesAndCreatesNoFileAndKeepsNoDescriptorOfTheAgents) {
  app.run(change_row(1));
  App(dir / "plain.db").run("PRAGMA journal_mode = wal;" + add_rows(1) + "PRAGMA journal_mode = delete");
  databases.emplace_back("plain.db");
  const auto before = contents_of(dir);
  const File agents_own = must(File::open(box.scratch() / "own", O_RDWR | O_CREAT));
  ::fcntl(agents_own.fd(), F_SETFD, 0);
  live_round();
  live_round();
  const Process follower = *must(find_process(followers.readers(host).at(0).pid));
  const std::vector<Descriptor> descriptors = *must(descriptors_of(follower));
  int in_directory = 0;
  for (const Descriptor& descriptor : descriptors) {
    EXPECT_NE(descriptor.target, agents_own.path());
    if (!descriptor.target.starts_with(db.native())) continue;
    ++in_directory;
    // The link's mode shows how the file is open.
    EXPECT_EQ(must(inspect(follower.proc / text("fd/{}", descriptor.number)))->st_mode & S_IWUSR, 0);
  }
  EXPECT_EQ(in_directory, 3);
  app.kill();
  cut();
  EXPECT_EQ(contents_of(dir), before);
}

TEST_F(Follower, AnAppWithNoBusyTimeoutNeverFailsAndItsWalStaysBoundedThroughALongFirstRound) {
  app.run(add_rows(10000) + "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 0");
  app.repeat(
      "UPDATE t SET body = randomblob(1000) WHERE id = abs(random() % 2) + 1; INSERT INTO t(body) VALUES "
      "(1)");
  const auto await_restarts = [&] {
    for (int restarts = 0; restarts < 3; ++restarts) {
      const int64_t salts = index().end.salts;
      ASSERT_TRUE(eventually([&] { return index().end.salts != salts; }));
    }
  };
  live_round(false, await_restarts);
  await_restarts();
  app.run("SELECT 1");
  EXPECT_LT(size_of(wal), 64 * mib);
  app.close();
  cut();
}

TEST_F(Follower, PagesThatWereReadFromALogWhileItWasOverwrittenAreMended) {
  app.run(add_rows(12000) + "PRAGMA wal_checkpoint(TRUNCATE);" + change_row(13999));
  bool overwritten = false;
  const Round torn = live_round(false, [&] {
    if (!std::exchange(overwritten, true)) app.run("PRAGMA wal_checkpoint(RESTART);" + change_row(1));
  });
  EXPECT_FALSE(torn.databases.at(0).whole);
  app.kill();
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
}

TEST_F(Follower, CommitsAtTheEndOfALogThatRestartedUnpinnedAreStillFound) {
  make_follower_let_the_log_restart();
  const int64_t salts = index().end.salts;
  with_follower_paused(
      [&] { app.run(change_row(700) + "PRAGMA wal_checkpoint(RESTART);" + change_row(1400)); });
  ASSERT_NE(index().end.salts, salts);
  app.kill();
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
}

TEST_F(Follower, CommitsThatWereTruncatedAwayUnreadMakeTheCutCompareEverything) {
  make_follower_let_the_log_restart();
  with_follower_paused(
      [&] { app.run(change_row(700) + "PRAGMA wal_checkpoint(TRUNCATE);" + change_row(1400)); });
  app.kill();
  expect_cut_to_read_everything();
}

TEST_F(Follower, ACommitThatADyingWriterLoggedButNeverPublishedArrives) {
  app.run(change_row(1));
  live_round();
  const std::string published = must(read_file(shm));
  with_follower_paused([&] {
    app.run("DELETE FROM t WHERE id = 700");
    app.kill();
    overwrite(shm, 0, published);
  });
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
  EXPECT_EQ(staged_rows(), "1999");
}

TEST_F(Follower, ALogThatLostCommitsWhichWereAlreadySentIsNoticed) {
  app.run("DELETE FROM t WHERE id = 700");
  live_round();
  live_round();
  app.kill();
  std::filesystem::resize_file(wal, 100);
  EXPECT_THAT(error_in(box.context().call(hooks::replica_digest, {host, {{"app.db", db}}})).reason,
              HasSubstr("its WAL has lost"));
  std::filesystem::remove(shm);
  cut();
  EXPECT_EQ(staged_rows(), "2000");
}

TEST_F(Follower, AWriteThatBypassesTheWalIsNoticed) {
  ASSERT_TRUE(eventually([&] { return live_round().databases.at(0).whole && bytes_read == 0; }));
  await_a_later_clock_tick();
  app.kill();
  overwrite(db, mib + 4000, "bypass");
  cut();
}

TEST_F(Follower, AReplacedFileIsNoticed) {
  live_round();
  app.kill();
  App other(box.scratch() / "other.db");
  other.run("PRAGMA journal_mode = wal;" + add_rows(2000));
  other.close();
  std::filesystem::rename(box.scratch() / "other.db", db);
  cut();
}

TEST_F(Follower, TheLastCloseDeletesTheWalPastThePinAndItsUnreadCommitsAreStillFound) {
  live_round();
  with_follower_paused([&] {
    ASSERT_TRUE(is_locked(replica::index_lock::backfill));
    app.run(delete_row(7) + delete_row(900));
    app.close();
    expect_no_sidecar();
  });
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
  expect_rows(1998);
}

TEST_F(Follower, AnAppMayCloseAndPutACompactedFileInItsDatabasesPlace) {
  const Path compacted = dir / "app.new";
  live_round();
  app.run(text("DELETE FROM t WHERE id % 2 = 0; VACUUM INTO '{}'", compacted.native()));
  live_round();
  app.close();
  expect_no_sidecar();
  std::filesystem::rename(compacted, db);
  app.run("PRAGMA journal_mode = wal;" + delete_row(7));
  expect_exact_round();
  app.run(delete_row(9));
  app.close();
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
  expect_rows(998);
}

TEST_F(Follower, AnAppMayCloseAndRenameItsDatabaseAside) {
  live_round();
  app.run(add_rows(10));
  app.close();
  std::filesystem::rename(db, dir / "old.db");
  app.run("PRAGMA journal_mode = wal;" + add_rows(3));
  app.close();
  databases.emplace_back("old.db");
  cut();
  expect_rows(3);
  EXPECT_EQ(staged_rows("old.db"), "2010");
  EXPECT_EQ(Sql(dir / "old.db").run("SELECT count(*) FROM t"), "2010");
}

TEST_F(Follower, AnAppMayLeaveWalModeAndComeBackUnseen) {
  live_round();
  with_follower_paused([&] {
    EXPECT_EQ(app.run("PRAGMA busy_timeout = 0;" + delete_row(7) + "PRAGMA journal_mode = off"), "off");
    expect_no_sidecar();
    app.run(delete_row(900) + "PRAGMA journal_mode = wal;" + delete_row(1400));
  });
  app.close();
  expect_cut_to_read_everything();
  expect_rows(1997);
}

TEST_F(Follower, AnAppThatTakesTheDatabaseAloneGetsItAtOnceAndIsStillFollowed) {
  live_round();
  with_follower_paused(
      [&] { app.run("PRAGMA busy_timeout = 0; PRAGMA locking_mode = exclusive;" + delete_row(7)); });
  expect_exact_round();
  app.run(delete_row(900));
  app.close();
  expect_no_sidecar();
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
  expect_rows(1998);
}

TEST_F(Follower, CommitsThatAnExclusiveAppTruncatedAwayPastThePinAreNoticed) {
  live_round();
  with_follower_paused([&] {
    app.run("PRAGMA locking_mode = exclusive;" + delete_row(7) + "PRAGMA wal_checkpoint(TRUNCATE)");
    app.close();
  });
  expect_cut_to_read_everything();
  expect_rows(1999);
}

TEST_F(Follower, AWriterThatComesAfterAKillAndUsesNoIndexIsNoticed) {
  app.run(delete_row(7));
  live_round();
  with_follower_paused([&] {
    app.run("PRAGMA wal_checkpoint(PASSIVE)");
    app.kill();
    run_alone(db, delete_row(900), true);
  });
  expect_exact_round();
  cut();
  expect_rows(1998);
}

TEST_F(Follower, AnAppThatIsKilledRecoversPastThePinAndIsStillFollowed) {
  app.run(delete_row(7));
  live_round();
  App next(db);
  with_follower_paused([&] {
    app.run(delete_row(900));
    app.kill();
    next.run("PRAGMA busy_timeout = 0;" + delete_row(1400));
  });
  expect_exact_round();
  EXPECT_LT(bytes_read, a_few_pages);
  next.close();
  expect_no_sidecar();
  cut();
  expect_rows(1997);
}

TEST_F(Follower, APersistentWalIsFollowedThroughItsClose) {
  app.keep_log();
  live_round();
  with_follower_paused([&] {
    app.run(delete_row(7));
    app.close();
  });
  EXPECT_GT(size_of(wal), 0);
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
  expect_rows(1999);
}

// Both indexes count from zero, so the commits of the second seem to add up.
TEST_F(Follower, APersistentWalThatWasEmptiedUnreadAndOpenedAgainIsNoticed) {
  app.close();
  app.keep_log();
  live_round();
  with_follower_paused([&] {
    app.run("PRAGMA journal_size_limit = 0;" + delete_row(7));
    app.close();
    EXPECT_EQ(size_of(wal), 0);
    app.run(delete_row(900));
  });
  app.close();
  expect_cut_to_read_everything();
  expect_rows(1998);
}

TEST_F(Follower, AnAppWithAConnectionForEachRequestLeavesNoSidecarAndLosesNothing) {
  live_round();
  for (int request = 1; request <= 40; ++request) {
    app.run("PRAGMA busy_timeout = 0;" + delete_row(request * 40));
    app.close();
    expect_no_sidecar();
    if (request % 16 == 0) expect_exact_round();
  }
  cut();
  expect_rows(1960);
}

TEST_F(Follower, ConnectionsThatCameAndWentUnseenCostNothingUnlessTheyWrote) {
  live_round();
  for (const bool writes : {false, true}) {
    with_follower_paused([&] {
      app.close();
      app.run(writes ? delete_row(7) : "SELECT count(*) FROM t");
      app.close();
      app.run(change_row(900));
    });
    expect_exact_round();
    EXPECT_EQ(bytes_read > a_few_pages, writes);
  }
}

TEST_F(Follower, AnIndexThatGrowsIsNoCauseForDoubt) {
  app.run("PRAGMA wal_autocheckpoint = 0;" + change_row(1));
  live_round();
  const int64_t index_size = size_of(shm);
  while (size_of(shm) == index_size) {
    app.run("UPDATE t SET body = randomblob(1000) WHERE id <= 400");
  }
  app.close();
  const int64_t size = cut().databases.at(0).size;
  EXPECT_LT(bytes_read, size / 2);
}

TEST_F(Follower, EventsThatTheKernelDroppedMakeTheCutCompareEverything) {
  const int room = std::stoi(must(read_file("/proc/sys/fs/inotify/max_queued_events")));
  if (room > 100'000) GTEST_SKIP() << "the kernel's queue is too long to fill";
  live_round();
  with_follower_paused([&] {
    for (int each = 0; each <= room / 2; ++each) must(File::open(dir / "busy", O_WRONLY | O_CREAT));
    app.close();
    app.run(delete_row(7));
    app.close();
  });
  expect_cut_to_read_everything();
  expect_rows(1999);
}

TEST_F(Follower, AnIndexThatNobodyUsesIsLeftUnlockedSoThatTheNextConnectionRebuildsIt) {
  app.run(change_row(1));
  app.kill();
  live_round();
  EXPECT_FALSE(is_locked(replica::index_lock::in_use));
  cut();
}

TEST_F(Follower, AClosedDatabaseGetsNoSidecarAndIsFollowedFromWhenItIsOpened) {
  app.close();
  ASSERT_TRUE(eventually([&] { return live_round().databases.at(0).whole && bytes_read == 0; }));
  EXPECT_THAT(must(list_directory(dir)), ::testing::ElementsAre("app.db"));
  app.run(change_row(7));
  live_round();
  app.run(change_row(900));
  app.close();
  cut();
  EXPECT_LT(bytes_read, a_few_pages);
}

TEST_F(Follower, AClosedDatabaseThatWasWrittenAndClosedAgainUnseenIsComparedInFull) {
  app.close();
  ASSERT_TRUE(eventually([&] { return live_round().databases.at(0).whole && bytes_read == 0; }));
  with_follower_paused([&] {
    app.run(change_row(7));
    app.close();
  });
  expect_cut_to_read_everything();
}

TEST_F(Follower, ARollbackJournalDatabaseIsComparedInFullAndIsWholeOnlyAtRest) {
  app.run("PRAGMA journal_mode = memory; PRAGMA busy_timeout = 0");
  ASSERT_TRUE(eventually([&] { return live_round().databases.at(0).whole; }));
  EXPECT_EQ(bytes_read, size_of(db));
  app.run("PRAGMA cache_size = 5; BEGIN;" + add_rows(4000));
  await_a_later_clock_tick();
  EXPECT_FALSE(live_round().databases.at(0).whole);
  app.run("COMMIT");
  ASSERT_TRUE(eventually([&] { return live_round().databases.at(0).whole; }));
  EXPECT_FALSE(live_round(false, [&] { app.run(change_row(1)); }).databases.at(0).whole);
  cut();
}

TEST_F(Follower, WithoutItsProgramRoundsCompareEverything) {
  replica::Followers none(box.scratch() / "absent");
  const SendRequest asked = live_request(false);
  land(remember(asked, must(replica::send_round(box.context(), box.key(), asked, none))));
  EXPECT_TRUE(none.readers(host).empty());
}

TEST_F(Follower, ReadersNamesItUntilUnfollowOrAStoppedRoundHasEndedIt) {
  must(box.context().call(hooks::replica_unfollow, {host}));
  must(send(request(false)));
  EXPECT_TRUE(plugin_readers().empty());
  for (const bool by_round : {false, true}) {
    // It outlives the thread that started it.
    std::thread([&] { must(send(live_request(false))); }).join();
    const ProcessId reader = plugin_readers().at(0);
    must(send(live_request(false)));
    EXPECT_EQ(plugin_readers(), std::vector{reader});
    EXPECT_TRUE(must(is_alive(reader)));
    if (by_round) must(send(live_request(true)));
    if (!by_round) must(box.context().call(hooks::replica_unfollow, {host}));
    EXPECT_FALSE(must(is_alive(reader)));
    EXPECT_TRUE(plugin_readers().empty());
  }
}

TEST_F(Follower, ItDiesWithAKilledAgentEvenIfItIsStoppedAndTheNextAgentIsExact) {
  const SendRequest asked = live_request(false);
  const Path told = box.scratch() / "told";
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t agent = ::fork();
  if (agent == 0) {
    const Round round = must(send(asked));
    const int64_t pid = plugin_readers().at(0).pid;
    must(write_durably(told, text("{} {}", pid, to_document(round))));
    ::kill(static_cast<pid_t>(pid), SIGSTOP);
    ::raise(SIGKILL);
  }
  ::waitpid(agent, nullptr, 0);
  const std::string words = must(read_file(told));
  const pid_t follower = std::stoi(words);
  const bool died = eventually([&] { return ::waitpid(follower, nullptr, WNOHANG) == follower; });
  ::prctl(PR_SET_CHILD_SUBREAPER, 0);
  if (!died) ::kill(follower, SIGKILL);
  ASSERT_TRUE(died);

  land(must(from_document<Round>(words.substr(words.find(' ')), "round")));
  last = asked.round;
  app.run(add_rows(100) + change_row(7) + "PRAGMA wal_checkpoint(TRUNCATE)");
  live_round();
  app.run(change_row(900));
  app.close();
  cut();
}

}  // namespace
}  // namespace rehome::testing
