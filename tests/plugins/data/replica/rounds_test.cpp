#include <unistd.h>

#include <thread>

#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/page_segment.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/internal/store/objects.h"
#include "tests/kit/watched_context.h"
#include "tests/plugins/data/replica/fixture.h"

namespace rehome::testing {
namespace {

class Rounds : public ReplicaTest {
 protected:
  // Sends a round, and calls `disturb` once, when some MiB have been read and more remain.
  Result<Round> send_disturbed(bool stopped, const std::function<void()>& disturb) {
    bool disturbed = false;
    WatchedContext context(box.context(), [&](std::string_view hook, const Value&) {
      if (hook == hooks::progress.name && !std::exchange(disturbed, true)) disturb();
      return Status();
    });
    const SendRequest asked = request(stopped);
    const SentDatabases sent = TRY(replica::send_round(context, box.key(), asked, followers));
    return remember(asked, sent);
  }

  // A round for app.db, of 10 bytes, whose one segment holds `run`.
  Round round_with(const replica::PageRun& run) {
    SegmentSender sender(box.context(), box.key(), "", "made/", ".pages");
    replica::RunPacker packer(sender);
    must(packer.add(run));
    return {.id = RoundId::random(),
            .database_segments = must(packer.finish()),
            .databases = {{"app.db", 1, 10}}};
  }
};

TEST_F(Rounds, EveryJournalModeAndPageSizeArrivesAsItGrowsAndShrinks) {
  for (const char* mode : {"delete", "truncate", "persist", "memory", "off", "wal"}) {
    for (const int page_size : {512, 1024, 4096, 16384, 65536}) {
      SCOPED_TRACE(text("{} {}", mode, page_size));
      must(remove_durably(dir));
      must(make_directories(dir));
      const Sql app(db, text("PRAGMA page_size = {}; PRAGMA journal_mode = {};", page_size, mode));
      for (const std::string& work :
           {add_rows(50), add_rows(300), std::string("DELETE FROM t WHERE id > 9; VACUUM")}) {
        app.run(work);
        const auto before = contents_of(dir);
        EXPECT_EQ(replicate().databases.at(0).digest, digest_of(db));
        EXPECT_EQ(contents_of(dir), before);
        expect_staged_as_sqlite_recovers();
      }
      EXPECT_EQ(staged_rows(), "9");
    }
  }
}

TEST_F(Rounds, ThePageSizeMayChangeBetweenRounds) {
  const Sql app(db, add_rows(200));
  for (const int page_size : {4096, 512, 65536, 2048}) {
    app.run(text("PRAGMA page_size = {}; VACUUM", page_size));
    replicate();
    expect_staged_as_sqlite_recovers();
  }
}

TEST_F(Rounds, ALaterRoundHoldsOnlyWhatChangedAndRaisesThePositionOnlyThen) {
  const Sql app(db, "PRAGMA journal_mode = wal;" + add_rows(10000));
  const Round first = replicate();
  EXPECT_GT(stored_bytes(first), 9 * mib);
  EXPECT_THAT(first.database_segments.at(0).key, ::testing::EndsWith("/db-000001.pages.zst.age"));

  app.run("PRAGMA wal_checkpoint(TRUNCATE)");
  const Round idle = replicate();
  EXPECT_TRUE(idle.database_segments.empty());
  EXPECT_EQ(idle.databases.at(0).position, 1);

  app.run("UPDATE t SET body = randomblob(1000) WHERE id IN (1, 5000, 10000)");
  const Round changed = replicate();
  EXPECT_LT(stored_bytes(changed), 5 * 4096);
  EXPECT_EQ(changed.databases.at(0).position, 2);
  expect_staged_as_sqlite_recovers();
}

TEST_F(Rounds, ManySmallDatabasesShareASegmentAndMayComeAndGo) {
  databases = {"a ?#%\n\xff.db", std::string(255, 'n')};
  must(make_directories(dir / "tenants"));
  for (int i = 0; i < 40; ++i) databases.emplace_back(text("tenants/{}.db", i));
  for (const Path& path : databases) {
    Sql(db).run(add_rows(3));
    std::filesystem::rename(db, dir / path);
  }
  EXPECT_EQ(replicate().database_segments.size(), 1);

  const Path gone = databases.front();
  databases.erase(databases.begin());
  EXPECT_TRUE(replicate().database_segments.empty());
  EXPECT_FALSE(staged.contains(gone));

  databases.push_back(gone);
  EXPECT_LT(stored_bytes(replicate()), 4 * 4096);
  for (const Path& path : databases) EXPECT_EQ(must(read_file(staged.at(path))), must(read_file(dir / path)));
}

TEST_F(Rounds, AnUploadThatOnlyLooksLikeADatabaseArrivesByteForByteAtAnyLength) {
  const std::string upload = std::string("SQLite format 3\0", 16) + random_bytes(20000);
  must(write_durably(wal, random_bytes(5000)));
  must(write_durably(dir / "app.db-journal", random_bytes(5000)));
  for (const size_t size : {16, 4097, 4096, 20016, 8192, 5000, 0, 8193}) {
    must(write_durably(db, upload.substr(0, size)));
    replicate();
    EXPECT_EQ(must(read_file(staged.at("app.db"))), upload.substr(0, size));
  }
}

TEST_F(Rounds, TheDigestIsTheDocumentedTree) {
  for (const size_t size : {0, 1, 4096, 4097, 64 * 4096, 64 * 4096 + 1, 4096 * 4096, 4096 * 4096 + 1}) {
    const std::string image = random_bytes(size);
    std::string level = image;
    size_t group = 4096;
    do {
      std::string above;
      for (size_t at = 0; at < level.size(); at += group) above += sha256(level.substr(at, group)).bytes();
      level = above;
      group = 64 * Digest::size;
    } while (level.size() > Digest::size);
    std::string root = "rehome database 1\n";
    for (int shift = 56; shift >= 0; shift -= 8) root += static_cast<char>(size >> shift);
    must(write_durably(db, image));
    EXPECT_EQ(digest_of(db), sha256(root + level)) << size;
  }
}

TEST_F(Rounds, ADatabaseGrowsPastTheLockPageInItsWal) {
  // The header's page count makes SQLite take the hole for pages in use, and add new ones after it.
  Sql(db).run("PRAGMA page_size = 65536; PRAGMA journal_mode = wal;" + add_rows(1));
  std::filesystem::resize_file(db, 1024 * mib);
  overwrite(db, 28, std::string("\0\0\x40\0", 4));
  const Sql app(db);
  EXPECT_EQ(replicate().databases.at(0).size, 1024 * mib);

  app.run("CREATE TABLE late(x); INSERT INTO late VALUES ('beyond')");
  const Round round = replicate();
  EXPECT_EQ(round.databases.at(0).size, 1024 * mib + int64_t{2} * 65536);
  EXPECT_EQ(Sql(staged.at("app.db")).run("SELECT x FROM late"), "beyond");
  app.run("PRAGMA wal_checkpoint(TRUNCATE)");
  EXPECT_EQ(digest_of(db), round.databases.at(0).digest);
}

TEST_F(Rounds, ARoundTornByAShrinkIsMendedByTheNext) {
  const Sql app(db, add_rows(16000));
  const Digest before = digest_of(db);
  const Round torn = must(send_disturbed(false, [&] { app.run("DELETE FROM t WHERE id > 100; VACUUM"); }));
  land(torn);
  EXPECT_NE(torn.databases.at(0).digest, before);
  EXPECT_NE(torn.databases.at(0).digest, digest_of(db));
  replicate();
  expect_staged_as_sqlite_recovers();
}

TEST_F(Rounds, RoundsUnderAWriterThatCheckpointsEndInAnExactCopy) {
  const Sql app(db, "PRAGMA journal_mode = wal; PRAGMA wal_autocheckpoint = 20;" + add_rows(3000));
  {
    const std::jthread writer([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        app.run(add_rows(5) + "DELETE FROM t WHERE id IN (SELECT id FROM t LIMIT 5)");
      }
    });
    for (int i = 0; i < 10; ++i) land(must(send(request(false))));
  }
  replicate();
  expect_staged_as_sqlite_recovers();
  EXPECT_EQ(staged_rows(), "3000");
}

TEST_F(Rounds, DatabasesMayVanishWhileTheAppRuns) {
  Sql(db).run(add_rows(16000));
  must(make_directories(dir / "sub"));
  Sql(dir / "sub/other.db").run(add_rows(1));
  databases.emplace_back("sub/other.db");
  const Round round = must(send_disturbed(false, [&] {
    must(remove_durably(db));
    must(remove_durably(dir / "sub"));
  }));
  land(round);
  EXPECT_EQ(round.databases.size(), 1);
  EXPECT_EQ(error_in(send(request(true))).outcome, Outcome::wait);
  land(must(send(request(false))));
  EXPECT_TRUE(staged.empty());
}

TEST_F(Rounds, AnExactRoundWaitsIfADatabaseThatItHasAlreadyReadChanges) {
  Sql(db).run(add_rows(16000));
  const Sql app(dir / "a.db", "PRAGMA journal_mode = wal;" + add_rows(1));
  databases = {"a.db", "app.db"};
  const Error error = error_in(send_disturbed(true, [&] { app.run(add_rows(1)); }));
  EXPECT_EQ(error.outcome, Outcome::wait);
  EXPECT_THAT(error.reason, HasSubstr("a.db changed"));
}

TEST_F(Rounds, NothingIsReadThroughASymlinkOrFromOutsideTheDirectory) {
  Sql(box.scratch() / "outside.db").run(add_rows(1));
  std::filesystem::create_symlink("../outside.db", db);
  std::filesystem::create_symlink("..", dir / "up");
  ASSERT_EQ(::mkfifo((dir / "fifo").c_str(), 0600), 0);
  databases = {"app.db", "fifo", "up/outside.db"};
  EXPECT_TRUE(must(send(request(false))).databases.empty());
  databases = {"../outside.db"};
  EXPECT_EQ(error_in(send(request(false))).code, Code::invalid);
}

TEST_F(Rounds, ProgressAddsUpToTheImageAndCancellationEndsTheRound) {
  Sql(db).run(add_rows(10000));
  std::vector<int64_t> steps;
  WatchedContext context(box.context(), [&](std::string_view hook, const Value& args) {
    if (hook == hooks::progress.name) steps.push_back(must(decode<ProgressStep>(args)).advanced);
    return Status();
  });
  const SentDatabases sent = must(replica::send_round(context, box.key(), request(), followers));
  EXPECT_THAT(steps, ::testing::ElementsAre(4 * mib, 4 * mib, sent.databases.at(0).size - 8 * mib));
  context.cancel();
  EXPECT_EQ(error_in(replica::send_round(context, box.key(), request(), followers)).code, Code::cancelled);
}

TEST_F(Rounds, TheStateKnowsTheLastRoundAndItsBaseAndNoOther) {
  const Sql app(db, add_rows(10));
  const RoundId first = replicate().id;
  const RoundId second = replicate().id;
  app.run(add_rows(10));
  must(send(request()));
  last = first;
  EXPECT_EQ(error_in(send(request())).code, Code::not_found);

  last = second;
  const SendRequest repeated = request();
  must(send(repeated));
  land(must(send(repeated)));
  EXPECT_EQ(staged_rows(), "20");

  for (const auto& entry : std::filesystem::directory_iterator(repeated.state_dir)) {
    if (entry.path().extension() == ".hashes") std::filesystem::resize_file(entry, 5);
  }
  EXPECT_EQ(error_in(send(request())).code, Code::not_found);
}

TEST_F(Rounds, AMissingKeyFileWaitsAndIsNotTakenForAForgottenBase) {
  Sql(db).run(add_rows(1));
  const Round round = must(send(request()));
  must(remove_durably(box.scratch() / "key.txt"));
  const Error error = error_in(send(request()));
  EXPECT_EQ(error.outcome, Outcome::wait);
  EXPECT_EQ(error.code, Code::unavailable);
  EXPECT_EQ(error_in(apply(round)).outcome, Outcome::wait);
}

TEST_F(Rounds, AWrongKeyStagesNothing) {
  Sql(db).run(add_rows(1));
  const Round round = must(send(request()));
  must(write_durably(box.scratch() / "key.txt", Key::generate().file_text()));
  EXPECT_THAT(error_in(apply(round)).reason, HasSubstr("another key"));
  EXPECT_TRUE(must(list_directory(staging)).empty());
}

TEST_F(Rounds, ARoundCutShortByASpoiledSegmentCanBeAppliedAgain) {
  Sql(db).run(add_rows(6000));
  const Round round = must(send(request()));
  const ObjectAddress second{"", round.database_segments.at(1).key};
  const std::string whole = must(get_bytes(box.context(), second))->bytes;
  std::string flipped = whole;
  flipped[1000] = static_cast<char>(flipped[1000] ^ 1);
  for (const std::string& spoiled : {flipped, whole.substr(0, whole.size() / 2)}) {
    must(put_bytes(box.context(), second, spoiled));
    EXPECT_EQ(error_in(apply(round)).code, Code::corrupt);
  }
  must(put_bytes(box.context(), second, whole));
  land(round);
  land(round);
  expect_staged_as_sqlite_recovers();
}

TEST_F(Rounds, ARoundWithoutItsBaseIsRefused) {
  const Sql app(db, add_rows(100));
  must(send(request()));
  EXPECT_THAT(error_in(apply(must(send(request())))).reason, HasSubstr("lacks an earlier round"));
  app.run(add_rows(100));
  EXPECT_THAT(error_in(apply(must(send(request())))).reason, HasSubstr("lacks an earlier round"));
}

TEST_F(Rounds, RunsOutsideTheRoundsDatabasesAreRefused) {
  for (const replica::PageRun& run :
       {replica::PageRun{"app.db", 0, "eleven byte"}, replica::PageRun{"app.db", -1, "x"},
        replica::PageRun{"app.db", INT64_MAX, "x"}, replica::PageRun{"../other.db", 0, "x"}}) {
    EXPECT_EQ(error_in(apply(round_with(run))).code, Code::corrupt);
  }
  for (const auto& [file, digest] : contents_of(staging)) EXPECT_EQ(digest, sha256("").str());
  const auto ignore = [](const replica::PageRun&) { return Status(); };
  EXPECT_EQ(error_in(replica::for_each_run("rehome pages 2\n", ignore)).code, Code::corrupt);
  EXPECT_EQ(error_in(replica::for_each_run("rehome pages 1\n\xff\xff\xff\xffx", ignore)).code, Code::corrupt);
}

TEST_F(Rounds, AStagedFileThatWasLinkedIntoATreeIsNeverWrittenAgain) {
  const Sql app(db, add_rows(10));
  replicate();
  const Path landed = box.scratch() / "landed.db";
  std::filesystem::create_hard_link(staged.at("app.db"), landed);
  ASSERT_EQ(::chmod(landed.c_str(), 0444), 0);
  const Digest before = digest_of(landed);
  replicate();
  EXPECT_TRUE(std::filesystem::equivalent(landed, staged.at("app.db")));

  app.run(add_rows(10));
  replicate();
  EXPECT_EQ(staged_rows(), "20");
  EXPECT_EQ(digest_of(landed), before);
  EXPECT_EQ(must(inspect(landed))->st_mode & 0777U, 0444);
}

}  // namespace
}  // namespace rehome::testing
