// Live rounds: what the follower saves, when it doubts, and how it treats the app.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "plugins/common/open_files.h"
#include "plugins/replica/locks.h"
#include "plugins/replica/place.h"
#include "plugins/replica/send.h"
#include "plugins/replica/wal_index.h"
#include "sdk/support/document.h"
#include "tests/plugins/replica/live_fixture.h"

namespace rehome::testing {
namespace {

constexpr int64_t mib = 1 << 20;
constexpr int64_t a_few_pages = 65536;

std::string change_row(int id) { return text("UPDATE t SET body = randomblob(1000) WHERE id = {};", id); }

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
  app.close();
  EXPECT_LT(size_of(wal), 64 * mib);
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

TEST_F(Follower, AnAppThatWantsTheDatabaseAloneGetsIt) {
  live_round();
  app.run("PRAGMA locking_mode = exclusive;" + change_row(7) + "PRAGMA journal_mode = delete;" +
          change_row(900));
  live_round();
  app.run(change_row(1400));
  app.kill();
  expect_cut_to_read_everything();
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
