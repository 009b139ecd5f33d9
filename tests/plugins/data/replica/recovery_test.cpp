// What writers leave behind: write-ahead logs and rollback journals.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "plugins/lib/files/bytes.h"
#include "tests/plugins/data/replica/fixture.h"

namespace rehome::testing {
namespace {

constexpr size_t wal_header = 32;
constexpr size_t frame_size = 24 + 4096;

std::string word(uint64_t number) {
  std::string bytes;
  append_big_endian(bytes, number, 4);
  return bytes;
}

// The log as a big-endian machine would have written it.
std::string with_big_endian_checksums(std::string log) {
  uint32_t first = 0;
  uint32_t second = 0;
  const auto add = [&](size_t from, size_t size) {
    for (size_t at = from; at < from + size; at += 8) {
      first += word_at(log, at) + second;
      second += word_at(log, at + 4) + first;
    }
  };
  log[3] = '\x83';
  add(0, 24);
  log.replace(24, 8, word(first) + word(second));
  for (size_t frame = wal_header; frame < log.size(); frame += frame_size) {
    add(frame, 8);
    add(frame + 24, 4096);
    log.replace(frame + 16, 8, word(first) + word(second));
  }
  return log;
}

class Wals : public ReplicaTest {
 protected:
  // Leaves 10 rows in the file, and two commits of 10 more in a log that nobody has open.
  Wals() {
    Sql(db).run("PRAGMA journal_mode = wal;" + add_rows(10));
    const Sql app(db, add_rows(10));
    sqlite3_db_config(app.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    first_commit_end = must(read_file(wal)).size();
    app.run(add_rows(10));
    log = must(read_file(wal));
  }

  std::string rows_with(const std::string& wal_bytes) {
    must(write_durably(wal, wal_bytes));
    replicate();
    expect_staged_as_sqlite_recovers();
    return staged_rows();
  }

  void expect_stop_with(const std::string& wal_bytes) {
    must(write_durably(wal, wal_bytes));
    const Error error = error_in(send(request()));
    EXPECT_EQ(error.code, Code::corrupt);
    EXPECT_THAT(error.reason, AllOf(HasSubstr("app.db"), HasSubstr("its WAL has lost")));
  }

  std::string flipped_at(size_t offset) const {
    std::string flipped = log;
    flipped[offset] = static_cast<char>(flipped[offset] ^ 4);
    return flipped;
  }

  Path shm = dir / "app.db-shm";
  std::string log;
  size_t first_commit_end = 0;
};

TEST_F(Wals, CommitsThatAreOnlyInTheWalArriveWhateverTheShmSays) {
  must(write_durably(shm, random_bytes(32768)));
  EXPECT_EQ(rows_with(log), "30");
}

TEST_F(Wals, BigEndianChecksumsAreRead) { EXPECT_EQ(rows_with(with_big_endian_checksums(log)), "30"); }

TEST_F(Wals, WithoutAnIndexATornTailLosesOnlyItsOwnTransaction) {
  std::filesystem::remove(shm);
  EXPECT_EQ(rows_with(log + random_bytes(2 * frame_size)), "30");
  EXPECT_EQ(rows_with(log.substr(0, log.size() - 1)), "20");
  EXPECT_EQ(rows_with(log.substr(0, first_commit_end + frame_size)), "20");
  EXPECT_EQ(rows_with(log.substr(0, first_commit_end - 1)), "10");
  EXPECT_EQ(rows_with(log.substr(0, wal_header)), "10");
  EXPECT_EQ(rows_with(""), "10");
}

TEST_F(Wals, WithoutAnIndexNothingCountsFromADamagedFrameOn) {
  std::filesystem::remove(shm);
  for (const size_t field : {3, 7, 8, 15, 16, 23, 2000}) {
    EXPECT_EQ(rows_with(flipped_at(first_commit_end + field)), "20") << field;
    EXPECT_EQ(rows_with(flipped_at(wal_header + field)), "10") << field;
  }
  for (const size_t field : {0, 10, 12, 16, 31}) EXPECT_EQ(rows_with(flipped_at(field)), "10") << field;
}

TEST_F(Wals, ACommitThatTheIndexListsIsNeverDropped) {
  EXPECT_EQ(rows_with(log + random_bytes(2 * frame_size)), "30");
  for (const size_t size : {log.size() - 1, first_commit_end, wal_header})
    expect_stop_with(log.substr(0, size));
  for (const size_t field : {3, 7, 8, 15, 16, 23, 2000}) {
    expect_stop_with(flipped_at(first_commit_end + field));
    expect_stop_with(flipped_at(wal_header + field));
  }
  for (const size_t field : {0, 10, 12, 16, 31}) expect_stop_with(flipped_at(field));
}

TEST_F(Wals, AnIndexWhoseWriterDiedBetweenItsTwoCopiesStillCounts) {
  overwrite(shm, 0, std::string(48, 'x'));
  expect_stop_with(log.substr(0, first_commit_end));
}

TEST_F(Wals, DamageToALogThatIsCheckpointedLosesNothing) {
  const Sql app(db, "SELECT count(*) FROM t; PRAGMA wal_checkpoint(PASSIVE)");
  overwrite(wal, 0, flipped_at(first_commit_end + 2000));
  replicate();
  EXPECT_EQ(staged_rows(), "30");
}

TEST_F(Wals, AnOpenTransactionThatSpilledIntoTheWalStaysBehind) {
  const Sql app(db, "PRAGMA cache_size = 5; BEGIN;" + add_rows(500));
  ASSERT_GT(must(read_file(wal)).size(), log.size());
  replicate();
  EXPECT_EQ(staged_rows(), "30");
  expect_staged_as_sqlite_recovers();
}

TEST_F(Wals, FramesLeftFromBeforeARestartAreIgnored) {
  const Sql app(db, "SELECT count(*) FROM t; PRAGMA wal_checkpoint(RESTART); DELETE FROM t WHERE id = 30");
  ASSERT_EQ(must(read_file(wal)).size(), log.size());
  replicate();
  EXPECT_EQ(staged_rows(), "29");
  expect_staged_as_sqlite_recovers();
}

TEST_F(Wals, AWalBesideAnEmptyFileIsIgnored) {
  must(write_durably(db, ""));
  EXPECT_EQ(replicate().databases.at(0).size, 0);
}

TEST_F(Wals, AnImpossibleSizeOrAnUnknownVersionIsRefused) {
  for (const size_t field : {size_t{4}, log.size() - frame_size + 4}) {
    must(write_durably(wal, with_big_endian_checksums(flipped_at(field))));
    const Error error = error_in(send(request()));
    EXPECT_EQ(error.code, Code::corrupt);
    EXPECT_THAT(error.reason, AllOf(HasSubstr("app.db"), HasSubstr("`databases`")));
  }
}

// Runs `work` in a process of its own, and gives its wait status.
int in_child(const std::function<void()>& work) {
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      work();
    } catch (const std::exception&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return status;
}

// The first file that a commit deletes is the one whose deletion is the commit.
int die_before_unlink(const char*) { return ::raise(SIGKILL); }
int die_after_unlink(const char* path) { return ::unlink(path) == 0 ? ::raise(SIGKILL) : -1; }

class Journals : public ReplicaTest {
 protected:
  Journals() { Sql(db).run(add_rows(100)); }

  void kill_writer_in_a_transaction(const char* mode = "delete") {
    const int status = in_child([&] {
      const Sql app(db, text("PRAGMA journal_mode = {}; PRAGMA cache_size = 5; BEGIN;", mode));
      app.run("UPDATE t SET body = 'half';" + add_rows(500));
      ::raise(SIGKILL);
    });
    ASSERT_EQ(status, SIGKILL);
  }

  void kill_writer_of_two_databases(int (*unlink)(const char*)) {
    databases.emplace_back("other.db");
    Sql(dir / "other.db").run(add_rows(100));
    const int status = in_child([&] {
      const Sql app(db, text("PRAGMA synchronous = FULL; ATTACH '{}' AS other;", dir / "other.db"));
      sqlite3_vfs* vfs = sqlite3_vfs_find(nullptr);
      vfs->xSetSystemCall(vfs, "unlink", reinterpret_cast<sqlite3_syscall_ptr>(unlink));
      app.run("BEGIN; DELETE FROM main.t WHERE id > 1; DELETE FROM other.t WHERE id > 1; COMMIT");
    });
    ASSERT_EQ(status, SIGKILL);
  }

  Result<Nothing> checkpoint() {
    DatabaseFiles files;
    for (const Path& path : databases) files.databases.push_back({path, dir / path});
    return box.context().call(hooks::replica_checkpoint, files);
  }

  Path journal = dir / "app.db-journal";
};

TEST_F(Journals, AHotJournalHoldsUpAnExactRoundUntilItIsRolledBack) {
  for (const char* mode : {"delete", "truncate", "persist"}) {
    const Digest committed = digest_of(db);
    kill_writer_in_a_transaction(mode);
    ASSERT_NE(digest_of(db), committed);
    land(must(send(request(false))));
    const Error error = error_in(send(request(true)));
    EXPECT_EQ(error.outcome, Outcome::wait);
    EXPECT_THAT(error.reason, HasSubstr("unfinished transaction"));

    must(checkpoint());
    EXPECT_EQ(must(list_directory(dir)), std::vector<std::string>{"app.db"});
    EXPECT_EQ(replicate().databases.at(0).digest, committed);
  }
}

TEST_F(Journals, ARollbackKeepsTheFileItsOwnerAndItsMode) {
  kill_writer_in_a_transaction();
  ASSERT_EQ(::chmod(db.c_str(), 0660), 0);
  ASSERT_TRUE(::geteuid() != 0 || ::chown(db.c_str(), 12345, 54321) == 0);
  const auto identity = [&] {
    const struct stat found = *must(inspect(db));
    return std::tuple(found.st_ino, found.st_uid, found.st_gid, found.st_mode);
  };
  const auto before = identity();
  must(checkpoint());
  EXPECT_FALSE(must(is_present(journal)));
  EXPECT_EQ(identity(), before);
}

TEST_F(Journals, AnAgentThatMayNotWriteWaitsAndKeepsTheJournal) {
  if (::geteuid() == 0) GTEST_SKIP() << "root may write to any file";
  kill_writer_in_a_transaction();
  ASSERT_EQ(::chmod(db.c_str(), 0444), 0);
  const auto before = contents_of(dir);
  EXPECT_THAT(error_in(checkpoint()).reason, HasSubstr("allowed to write"));
  EXPECT_EQ(contents_of(dir), before);
}

TEST_F(Journals, LeftoversThatAreNotHotAreNotTouched) {
  for (const char* mode : {"persist", "truncate", "wal"}) {
    const Sql app(db, text("PRAGMA journal_mode = {};", mode) + add_rows(10));
    const auto before = contents_of(dir);
    ASSERT_GT(before.size(), 1);
    must(checkpoint());
    EXPECT_EQ(contents_of(dir), before);
  }
}

TEST_F(Journals, ALiveWritersTransactionIsNotRolledBack) {
  const Sql app(db, "PRAGMA cache_size = 5; BEGIN;" + add_rows(500));
  EXPECT_EQ(error_in(checkpoint()).outcome, Outcome::wait);
  app.run("COMMIT");
  replicate();
  EXPECT_EQ(staged_rows(), "600");
}

TEST_F(Journals, AnUncommittedTransactionOverTwoDatabasesIsUndoneInBoth) {
  kill_writer_of_two_databases(die_before_unlink);
  EXPECT_EQ(error_in(send(request())).outcome, Outcome::wait);
  must(checkpoint());
  EXPECT_THAT(must(list_directory(dir)), ::testing::ElementsAre("app.db", "other.db"));
  replicate();
  EXPECT_EQ(staged_rows("app.db"), "100");
  EXPECT_EQ(staged_rows("other.db"), "100");
}

TEST_F(Journals, ACommittedTransactionOverTwoDatabasesIsKeptThoughItsJournalsRemain) {
  kill_writer_of_two_databases(die_after_unlink);
  must(checkpoint());
  EXPECT_TRUE(must(is_present(journal)));
  replicate();
  EXPECT_EQ(staged_rows("app.db"), "1");
  EXPECT_EQ(staged_rows("other.db"), "1");
}

TEST_F(Journals, ATransactionWhoseWriterKnewTheDirectoryByAnotherPathIsLeftToTheApp) {
  kill_writer_of_two_databases(die_before_unlink);
  std::filesystem::rename(dir, box.scratch() / "mounted");
  dir = box.scratch() / "mounted";
  const auto before = contents_of(dir);
  EXPECT_THAT(error_in(checkpoint()).reason, HasSubstr("only its app"));
  EXPECT_THAT(error_in(send(request())).reason, HasSubstr("only its app"));
  EXPECT_EQ(contents_of(dir), before);
}

TEST_F(Journals, AJournalThatNamesAnUnrelatedFileIsRefusedAndTheFileStays) {
  kill_writer_in_a_transaction();
  const std::string unrelated = box.scratch() / "notes.txt";
  must(write_durably(unrelated, "keep me"));
  uint32_t sum = 0;
  for (const char byte : unrelated) sum += static_cast<uint32_t>(byte);
  const std::string hot = must(read_file(journal));
  overwrite(journal, std::ssize(hot),
            word(0) + unrelated + word(unrelated.size()) + word(sum) + hot.substr(0, 8));
  EXPECT_EQ(error_in(checkpoint()).code, Code::corrupt);
  EXPECT_EQ(must(read_file(unrelated)), "keep me");
}

}  // namespace
}  // namespace rehome::testing
