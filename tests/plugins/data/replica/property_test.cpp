// Random histories of an app under live rounds, judged against a full read. REHOME_SEEDS says how many.
#include <cstdlib>
#include <random>

#include "plugins/data/replica/handlers.h"
#include "tests/plugins/data/replica/live_fixture.h"

namespace rehome::testing {
namespace {

int seed_count() {
  const char* wanted = std::getenv("REHOME_SEEDS");
  return wanted ? std::stoi(wanted) : 5;
}

class Histories : public LiveTest, public ::testing::WithParamInterface<int> {
 protected:
  Histories() : random(static_cast<unsigned>(GetParam())) {
    const std::array page_sizes{512, 1024, 4096, 8192, 65536};
    app.emplace(db);
    app->run(text("PRAGMA page_size = {}; PRAGMA auto_vacuum = {}; PRAGMA journal_mode = wal; {}",
                  page_sizes.at(static_cast<size_t>(GetParam()) % page_sizes.size()), below(3),
                  add_rows(1500)));
  }

  int below(int end) { return static_cast<int>(random() % static_cast<unsigned>(end)); }

  std::string checkpoint() {
    const std::array modes{"PASSIVE", "FULL", "RESTART", "TRUNCATE"};
    return text("PRAGMA wal_checkpoint({});", modes.at(static_cast<size_t>(below(4))));
  }

  std::string update() {
    return text("UPDATE t SET body = randomblob({}) WHERE id % 400 = {};", below(3000), below(400));
  }

  static std::string spill() { return "PRAGMA cache_size = 5; BEGIN;" + add_rows(300); }

  std::string statement() {
    switch (below(12)) {
      case 0:
        return add_rows(1 + below(200));
      case 1:
        return text("DELETE FROM t WHERE id % 7 = {};", below(7));
      case 2:
        return "VACUUM;";
      case 3:
        return text("DROP TABLE IF EXISTS u{0}; CREATE TABLE u{0} AS SELECT * FROM t LIMIT 50;", below(3));
      case 4:
        return text("DROP INDEX IF EXISTS i; CREATE INDEX i ON t(id % {});", 2 + below(9));
      case 5:
        return spill() + "ROLLBACK;";
      case 6:
        return spill() + "SAVEPOINT s;" + add_rows(100) + "ROLLBACK TO s;" + update() + "COMMIT;";
      case 7:
        return "PRAGMA incremental_vacuum;";
      case 8:
        return checkpoint();
      case 9:
        return update() + checkpoint() + update();
      default:
        return update();
    }
  }

  static std::string rows_in(const App& app) { return app.run("SELECT count(*) || ' ' || total(id) FROM t"); }

  void replace() {
    const Path next = dir / "app.new";
    const std::string rows = rows_in(*app);
    app->run(update() + text("VACUUM INTO '{}'", next.native()));
    app->close();
    std::filesystem::rename(next, db);
    app->run("PRAGMA journal_mode = wal");
    EXPECT_EQ(rows_in(*app), rows);
  }

  void rotate() {
    const Path old = box.scratch() / "old.db";
    app->run(add_rows(1));
    const std::string rows = rows_in(*app);
    app->close();
    std::filesystem::rename(db, old);
    app->run(text("PRAGMA page_size = {}; PRAGMA journal_mode = wal;", 512 << below(5)) + add_rows(1500));
    App reader(old);
    EXPECT_EQ(rows_in(reader), rows);
    reader.close();
  }

  // What an app does that takes the database, or its log, out of the follower's sight.
  void upset() {
    switch (below(7)) {
      case 0:
        replace();
        break;
      case 1:
        rotate();
        break;
      case 2:
        EXPECT_EQ(app->run(update() + "PRAGMA journal_mode = memory"), "memory");
        app->run(update() + "PRAGMA journal_mode = wal");
        break;
      case 3:
        app->run("PRAGMA locking_mode = exclusive;" + update() + statement() + update());
        app->close();
        break;
      case 4:
        app.emplace(db);
        run_alone(db, update() + statement(), below(2) == 0);
        break;
      case 5:
        app->keep_log();
        app->run(text("PRAGMA journal_size_limit = {};", below(2) - 1) + update());
        app->close();
        break;
      default:
        for (int request = below(4); request >= 0; --request) {
          app->run(update());
          app->close();
          EXPECT_FALSE(must(is_present(wal)));
        }
    }
  }

  void act() {
    switch (below(15)) {
      case 0:
        app->close();
        break;
      case 3:
      case 4:
      case 5:
        upset();
        break;
      case 1:
        app->run(spill());
        app.emplace(db);
        break;
      case 2:
        App(db).run(update() + checkpoint());
        break;
      default:
        app->run(statement());
    }
  }

  void stop_app() {
    if (below(2) == 0) app->run(update() + checkpoint());
    if (below(2) == 0) app->close();
    app.reset();
  }

  std::mt19937 random;
  std::optional<App> app;
};

TEST_P(Histories, EveryRoundIsWhatAFullReadGivesAndASmallOneReadsLittle) {
  live_round();
  for (int round = 0; round < 6; ++round) {
    for (int step = below(6); step >= 0; --step) act();
    const Database database = live_round().databases.at(0);
    ASSERT_EQ(database.digest.str(), digest_of(db).str()) << round;
  }
  app->run("PRAGMA wal_checkpoint(TRUNCATE)");
  live_round();
  app->run("UPDATE t SET body = zeroblob(10) WHERE id = (SELECT max(id) FROM t)");
  EXPECT_TRUE(live_round().databases.at(0).whole);
  app->run("INSERT INTO t(body) VALUES ('last'); PRAGMA wal_checkpoint(TRUNCATE)");
  if (below(2) == 0) app->close();
  app.reset();
  const int64_t size = cut().databases.at(0).size;
  EXPECT_LT(bytes_read, size / 2);
  expect_staged_as_sqlite_recovers();
}

TEST_P(Histories, TheCutIsExactWhoeverIsKilledWhileTheAppWrites) {
  for (int round = 0; round < 8; ++round) {
    app->repeat(text("PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {};", 1 + below(1500),
                     below(2) - 1) +
                update() + (below(3) == 0 ? statement() : ""));
    const std::optional<RoundId> base = last;
    if (base && below(6) == 0) {
      // The round is sent, and the agent fails before it has told anybody.
      const SendRequest lost = live_request(false);
      must(replica::send_round(box.context(), box.key(), lost, followers));
    }
    if (live_round().databases.at(0).whole) must(verify(staged.at("app.db")));
    switch (below(10)) {
      case 0:
        kill_follower();
        break;
      case 1:
        followers.end(host);
        break;
      case 2:
        app.emplace(db);
        break;
      case 3:
        act();
        break;
      case 4:
      case 5:
        upset();
        break;
      default:
        break;
    }
  }
  if (below(2) == 0) stop_app();
  app.reset();
  cut();
  expect_staged_as_sqlite_recovers();
}

TEST_P(Histories, WhatHappensWhileTheFollowerSleepsIsReadOrDoubted) {
  for (int round = 0; round < 5; ++round) {
    if (below(2) == 0) app->run(update());
    live_round();
    with_follower_paused([&] {
      // A checkpoint that waits for the pin would wait for good.
      for (int step = below(3); step >= 0; --step) {
        if (below(4) == 0) app.emplace(db);
        app->run("PRAGMA busy_timeout = 0");
        if (below(2) == 0) app->run(update() + checkpoint());
        upset();
      }
    });
    const Database database = live_round().databases.at(0);
    ASSERT_EQ(database.digest.str(), digest_of(db).str()) << round;
  }
  stop_app();
  cut();
  expect_staged_as_sqlite_recovers();
}

INSTANTIATE_TEST_SUITE_P(Seeds, Histories, ::testing::Range(0, seed_count()));

}  // namespace
}  // namespace rehome::testing
