#include "tests/kit/property.h"
#include "tests/plugins/data/replica/fixture.h"

namespace rehome::testing {
namespace {

rc::Gen<std::string> statements() {
  const auto with_number = [](int most, auto make) {
    return rc::gen::map(rc::gen::inRange(1, most + 1), make);
  };
  const auto fixed = rc::gen::element<std::string>(
      "VACUUM;", "PRAGMA incremental_vacuum;", "PRAGMA wal_checkpoint(PASSIVE);",
      "PRAGMA wal_checkpoint(TRUNCATE);", "DROP INDEX IF EXISTS i; CREATE INDEX i ON t(length(body));",
      "DROP TABLE IF EXISTS u;", "DROP TABLE IF EXISTS u; CREATE TABLE u AS SELECT * FROM t LIMIT 100;",
      "DELETE FROM t;");
  const auto journal_modes = rc::gen::element<std::string>("wal", "delete", "truncate", "persist");
  return rc::gen::oneOf(
      with_number(400, add_rows),
      with_number(9, [](int n) { return text("DELETE FROM t WHERE id % {} = 0;", n); }),
      with_number(
          20'000,
          [](int n) { return text("UPDATE t SET body = zeroblob({}) WHERE id % 50 = {};", n, n % 50); }),
      with_number(300, [](int n) { return "PRAGMA cache_size = 5; BEGIN;" + add_rows(n) + "ROLLBACK;"; }),
      with_number(8, [](int n) { return text("PRAGMA page_size = {}; VACUUM;", 256 << n); }),
      with_number(3, [](int n) { return text("PRAGMA auto_vacuum = {}; VACUUM;", n - 1); }),
      rc::gen::map(journal_modes, [](const std::string& mode) { return "PRAGMA journal_mode = " + mode; }),
      fixed);
}

class AnyDatabase : public Case<ReplicaTest> {
 public:
  void travel(const std::vector<std::string>& work, bool stopped) {
    for (const std::string& statement : work) app_.run(statement);
    land(must(send(request(stopped))));
  }

  void check_arrival() {
    expect_staged_as_sqlite_recovers();
    RC_ASSERT(staged_rows() == app_.run("SELECT count(*) FROM t"));
  }

 private:
  Sql app_{db, "PRAGMA journal_mode = wal;" + add_rows(1)};
};

TEST(ReplicaProperty, AnyDatabaseSurvivesAnySeriesOfRounds) {
  expect_property(30, [] {
    using Work = std::vector<std::string>;
    const auto work = rc::gen::mapcat(rc::gen::inRange<size_t>(0, 10), [](size_t count) {
      return rc::gen::container<Work>(count, statements());
    });
    AnyDatabase database;
    for (int rounds = *rc::gen::inRange(0, 6); rounds > 0; --rounds) database.travel(*work, false);
    database.travel(*work, true);
    database.check_arrival();
  });
}

}  // namespace
}  // namespace rehome::testing
