#include "plugins/data/replica/connection.h"
#include "plugins/data/replica/handlers.h"
#include "plugins/lib/files/bytes.h"
#include "plugins/lib/role/findings.h"
#include "tests/kit/watched_context.h"
#include "tests/plugins/data/replica/fixture.h"
#include "tests/plugins/sqlite_faults.h"

namespace rehome::testing {
namespace {

class Verify : public ReplicaTest {
 protected:
  // Runs `sql` as an app that has a collation and a function of its own.
  void run_with_extensions(const std::string& sql) {
    const Sql app(db);
    sqlite3_create_collation(app.handle(), "backwards", SQLITE_UTF8, nullptr,
                             [](void*, int a_size, const void* a, int b_size, const void* b) {
                               return sqlite3_strnicmp(static_cast<const char*>(b),
                                                       static_cast<const char*>(a), std::min(a_size, b_size));
                             });
    sqlite3_create_function(
        app.handle(), "twice", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, nullptr,
        [](sqlite3_context* call, int, sqlite3_value** values) {
          sqlite3_result_int(call, 2 * sqlite3_value_int(values[0]));
        },
        nullptr, nullptr);
    app.run(sql);
  }

  std::string only_warning() {
    const std::vector<Note> warnings = must(verify(db)).warnings;
    EXPECT_EQ(warnings.size(), 1);
    EXPECT_EQ(warnings.at(0).path, "data/shop.db");
    return warnings.at(0).reason;
  }

  void expect_refused(Integrity integrity) {
    const Error error = error_in(verify(db, integrity));
    EXPECT_EQ(error.code, Code::corrupt);
    EXPECT_EQ(error.outcome, Outcome::fail);
    EXPECT_THAT(error.reason, AllOf(HasSubstr("data/shop.db"), HasSubstr("integrity check")));
    EXPECT_EQ(listed(integrity).damage.size(), 1);
  }

  Verified listed(Integrity integrity = Integrity::full) {
    return must(box.context().call(hooks::replica_verify, {{{"data/shop.db", db}}, integrity, true}));
  }

  // Gives `table` a definition that no SQLite can parse, as if a far newer one had written it.
  void write_from_the_future(const std::string& table) {
    Sql(db).run(
        text("PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = sql || ' FROM THE FUTURE' WHERE "
             "name = '{}'",
             table));
    std::string version;
    append_big_endian(version, 3'999'001, 4);
    overwrite(db, 96, version);
  }

  void damage_last_page() { overwrite(db, must(inspect(db))->st_size - 4096, std::string(4096, '\x55')); }
};

TEST_F(Verify, AWalDatabaseOfAnyNamePassesAndNoByteOrSidecarIsWritten) {
  Sql(db).run("PRAGMA journal_mode = wal;" + add_rows(100));
  const Path odd = dir / "a b?mode=rwc&x=%41#\xff\n.db";
  std::filesystem::rename(db, odd);
  const auto before = contents_of(dir);
  EXPECT_TRUE(must(verify(odd, Integrity::quick)).warnings.empty());
  EXPECT_TRUE(must(verify("/" + odd.native(), Integrity::full)).warnings.empty());
  EXPECT_EQ(contents_of(dir), before);
}

TEST_F(Verify, WhatSqliteBringsAlongNeedsNoWarning) {
  Sql(db).run(R"(
      CREATE TABLE doc(body, n AS (json_extract(body, '$.n')) NOT NULL);
      CREATE INDEX doc_n ON doc(json_extract(body, '$.n'));
      CREATE VIEW docs AS SELECT * FROM doc;
      CREATE VIRTUAL TABLE "se""arch" USING fts5(body);
      CREATE VIRTUAL TABLE old_search USING fts4(body);
      CREATE VIRTUAL TABLE places USING rtree(id, low, high);
      INSERT INTO doc VALUES ('{"n": 1}');)");
  EXPECT_TRUE(must(verify(db)).warnings.empty());
}

TEST_F(Verify, DamageFailsTheCallUnlessTheCallerAsksForAList) {
  Sql(db).run(add_rows(100));
  damage_last_page();
  expect_refused(Integrity::quick);
  expect_refused(Integrity::full);
  EXPECT_TRUE(must(verify(db, Integrity::off)).warnings.empty());
  std::filesystem::resize_file(db, 8192);
  expect_refused(Integrity::quick);
  EXPECT_EQ(listed().damage.at(0).kinds.size(), 1) << "a short file says nothing of its schema";
  overwrite(db, 16, std::string(84, '\x55'));
  expect_refused(Integrity::quick);
}

TEST_F(Verify, AnIoErrorAtAnyReadIsNeitherDamageNorAReasonToSkipTheCheck) {
  Sql(db).run(add_rows(100) + "; CREATE VIRTUAL TABLE search USING fts5(body)");
  int waits = 0;
  for (int passing = 0, more = 1; more != 0; ++passing) {
    const SqliteFault fault(passing);
    const Result<Verified> checked = verify(db);
    EXPECT_TRUE(checked ? checked->warnings.empty() : checked.error().outcome == Outcome::wait) << passing;
    waits += checked ? 0 : 1;
    more = SqliteFault::has_struck() ? 1 : 0;
  }
  EXPECT_GT(waits, 5);
}

TEST_F(Verify, OnlyTheFullCheckComparesAnIndexWithItsTable) {
  Sql(db).run(
      "CREATE TABLE p(a, b); CREATE INDEX i ON p(a); INSERT INTO p VALUES (1, 2); PRAGMA writable_schema = "
      "ON;"
      "UPDATE sqlite_master SET sql = 'CREATE INDEX i ON p(b)' WHERE name = 'i'");
  EXPECT_TRUE(must(verify(db, Integrity::quick)).warnings.empty());
  expect_refused(Integrity::full);
}

TEST_F(Verify, AMissingCollationIsAWarningThatHidesNoDamage) {
  run_with_extensions(
      "CREATE TABLE w(word TEXT COLLATE backwards UNIQUE); INSERT INTO w VALUES ('a'), ('b'), ('c');"
      "CREATE TABLE k(word TEXT COLLATE backwards PRIMARY KEY) WITHOUT ROWID; INSERT INTO k SELECT * FROM "
      "w;" +
      add_rows(100));
  EXPECT_THAT(only_warning(), HasSubstr("collation"));
  damage_last_page();
  expect_refused(Integrity::quick);
}

TEST_F(Verify, AMissingFunctionIsAWarningThatHidesNoDamage) {
  run_with_extensions(
      "CREATE TABLE n(x CHECK (twice(x) > 0)); CREATE INDEX i ON n(twice(x)); INSERT INTO n VALUES (1);" +
      add_rows(100));
  EXPECT_THAT(only_warning(), HasSubstr("function"));
  damage_last_page();
  expect_refused(Integrity::full);
}

TEST_F(Verify, AMissingFunctionInAGeneratedColumnIsAWarning) {
  run_with_extensions("CREATE TABLE n(x, y AS (twice(x)) NOT NULL); INSERT INTO n VALUES (1)");
  EXPECT_THAT(only_warning(), HasSubstr("function"));
}

TEST_F(Verify, AMissingModuleIsAWarning) {
  Sql(db).run(add_rows(1) +
              "PRAGMA writable_schema = ON; INSERT INTO sqlite_master VALUES "
              "('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING vec0(embedding float[4])')");
  EXPECT_THAT(only_warning(), HasSubstr("module"));
}

TEST_F(Verify, ASchemaFromANewerSqliteIsAWarningThatHidesNoDamageElsewhere) {
  for (const char* vacuum : {"none", "full"}) {
    std::filesystem::remove(db);
    Sql(db).run(
        text("PRAGMA auto_vacuum = {}; CREATE TABLE old(x); CREATE TABLE n(x UNIQUE); "
             "INSERT INTO n VALUES (zeroblob(20000)); INSERT INTO old VALUES (1)",
             vacuum));
    write_from_the_future("n");
    EXPECT_THAT(only_warning(), HasSubstr("the newer SQLite 3.999.1"));
  }
  overwrite(db, 8192, std::string(4096, '\x55'));
  expect_refused(Integrity::quick);
}

TEST_F(Verify, CommitsThatAreOnlyInTheWalAreChecked) {
  const Sql app(db);
  app.run("PRAGMA journal_mode = wal; PRAGMA wal_autocheckpoint = 0;" + add_rows(100));
  EXPECT_TRUE(listed().damage.empty());
  app.run("CREATE TABLE lost(x); PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE name = 'lost'");
  const auto before = contents_of(dir);
  EXPECT_THAT(listed().damage.at(0).reason, HasSubstr("never used"));
  EXPECT_EQ(contents_of(dir), before);
}

TEST_F(Verify, EarlierDamageExplainsMoreOfItsKindAndNoOther) {
  const std::string leak =
      "CREATE TABLE lost(x); PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE name = 'lost'";
  Sql(db).run(leak);
  const Damage before = listed().damage.at(0);
  Sql(db).run(leak);
  Sql(db).run(add_rows(100));
  EXPECT_TRUE(explains(before, listed().damage.at(0)));
  damage_last_page();
  EXPECT_FALSE(explains(before, listed().damage.at(0)));
}

TEST_F(Verify, TheTextOfManyFindingsIsBoundedAndRepeatsNone) {
  Verified found{{{"a.db", "why"}}};
  EXPECT_EQ(with_findings(with_findings("", found), found), "a.db: why");
  for (int n = 0; n < 5000; ++n) found.warnings.push_back({text("{}.db", n), "why"});
  EXPECT_LT(with_findings("", found).size(), 2100);
}

TEST_F(Verify, APathTooLongForSqliteIsAWarningAndAMissingFileWaits) {
  EXPECT_EQ(error_in(verify(db)).outcome, Outcome::wait);
  Sql(db).run(add_rows(1));
  const Path deep = dir / std::string(250, 'a') / std::string(250, 'b');
  must(make_directories(deep));
  std::filesystem::rename(db, deep / "app.db");
  db = deep / "app.db";
  EXPECT_THAT(only_warning(), HasSubstr("path"));
}

TEST_F(Verify, CancellationInterruptsSqliteAndIsNeverTakenForAVerdict) {
  Sql(db).run(add_rows(1));
  WatchedContext context(box.context());
  context.cancel();
  EXPECT_EQ(error_in(replica::verify_databases(context, {{{"app.db", db}}})).code, Code::cancelled);
  const auto endless =
      replica::Connection::open(db, replica::Connection::Access::immutable)
          .value()
          .query(context,
                 "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n");
  EXPECT_EQ(endless.error().code, SQLITE_INTERRUPT);
}

}  // namespace
}  // namespace rehome::testing
