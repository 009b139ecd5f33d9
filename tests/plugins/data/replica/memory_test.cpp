// What boxes remember of rounds, and what a rollback makes of it.
#include <random>

#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/round_state.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/internal/store/document.h"
#include "tests/kit/watched_context.h"
#include "tests/plugins/data/replica/fixture.h"

namespace rehome::testing {
namespace {

// Gives an error at the first fault point.
class CrashingContext : public WatchedContext {
 public:
  explicit CrashingContext(Context& inner)
      : WatchedContext(inner, [](std::string_view hook, const Value&) {
          return hook == hooks::fault.name ? Status(waiting(Code::other, "crashed")) : Status();
        }) {}
  bool is_wired(const HookInfo& /*hook*/) const override { return true; }
};

class Memories : public ReplicaTest {
 protected:
  Memories() { Sql(db).run("PRAGMA journal_mode = wal;" + add_rows(1000)); }

  // Counts the bytes that are written or hashed.
  Result<DatabaseFiles> apply_watched(const Round& round) {
    bytes_handled = 0;
    WatchedContext context(box.context(), [&](std::string_view hook, const Value& args) {
      if (hook == hooks::progress.name) bytes_handled += must(decode<ProgressStep>(args)).advanced;
      return Status();
    });
    return replica::apply_round(context, box.key(), {host, "", round, staging, memory});
  }

  Round change_and_send(int id) {
    Sql(db).run(text("UPDATE t SET body = randomblob(1000) WHERE id = {}", id));
    return must(send(request()));
  }

  // As the target, which has the staged file as its own database by now.
  SendRequest way_back() {
    must(make_directories(target));
    std::filesystem::rename(staged.at("app.db"), target / "app.db");
    must(remove_durably(staging));
    SendRequest asked = request();
    asked.dir = target;
    asked.state_dir = box.scratch() / "return";
    asked.learnt = memory;
    return asked;
  }

  Result<DatabaseFiles> seed_with(const Round& round) {
    return box.context().call(hooks::replica_apply, {host, "", round, staging, memory, dir});
  }

  Path target = box.scratch() / "target";
  int64_t bytes_handled = 0;
};

TEST_F(Memories, ALaterRoundsDigestCostsWhatChanged) {
  replicate();
  const Round round = change_and_send(500);
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(must(apply_watched(round)).digests, std::vector{digest_of(db)});
    EXPECT_LT(bytes_handled, a_few_pages);
  }
}

TEST_F(Memories, AStagedFileThatSomebodyChangedGivesItsTrueDigestAndTeachesNoRound) {
  replicate();
  ASSERT_TRUE(eventually([&, before = must(inspect(staged.at("app.db")))->st_mtim.tv_nsec] {
    overwrite(staged.at("app.db"), 100000, "meddled");
    return must(inspect(staged.at("app.db")))->st_mtim.tv_nsec != before;
  }));
  const Round round = change_and_send(900);
  const Digest answered = must(apply(round)).digests.at(0);
  EXPECT_EQ(answered, digest_of(staged.at("app.db")));
  EXPECT_NE(answered, round.databases.at(0).digest);
  EXPECT_EQ(error_in(send(way_back())).code, Code::not_found);
}

TEST_F(Memories, ARoundCutShortAfterItsWritesOrWithADamagedMemoryIsAppliedAgain) {
  replicate();
  const Round round = change_and_send(500);
  CrashingContext crashing(box.context());
  EXPECT_EQ(error_in(replica::apply_round(crashing, box.key(), {host, "", round, staging, memory})).reason,
            "crashed");
  land(round);
  for (const char* extension : {".hashes", ".state"}) {
    for (const auto& entry : std::filesystem::directory_iterator(memory)) {
      if (entry.path().extension() == extension) std::filesystem::resize_file(entry, 50);
    }
    land(change_and_send(700));
  }
}

TEST_F(Memories, ARoundWithNoBaseStartsAfresh) {
  replicate();
  last.reset();
  Sql(db).run("DELETE FROM t WHERE id > 10; VACUUM");
  Round round = replicate();
  EXPECT_EQ(must(list_directory(memory)).size(), 2);
  round.database_segments.clear();
  EXPECT_THAT(error_in(apply(round)).reason, HasSubstr("lacks an earlier round"));
}

TEST_F(Memories, AReturnHoldsOnlyWhatTheTargetChangedAndLandsOnASeedOfTheSourcesCopy) {
  replicate();
  const Sql app(db, "DELETE FROM t WHERE id = 1;" + add_rows(50));
  const Round sealed = replicate();
  const SendRequest asked = way_back();
  Sql(target / "app.db").run("DELETE FROM t WHERE id = 500");
  const auto learnt = contents_of(memory);
  const Round returned = must(send(asked));
  EXPECT_LT(stored_bytes(returned), a_few_pages);
  EXPECT_EQ(returned.databases.at(0).position, sealed.databases.at(0).position + 1);
  EXPECT_EQ(contents_of(memory), learnt);

  must(remove_durably(memory));
  const auto source = contents_of(dir);
  Round unread = sealed;
  for (Segment& segment : unread.database_segments) segment.key = "absent";
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(must(seed_with(unread)).digests, std::vector{sealed.databases.at(0).digest});
  }
  EXPECT_EQ(must(apply_watched(returned)).digests, std::vector{digest_of(target / "app.db")});
  EXPECT_LT(bytes_handled, a_few_pages);
  land(returned);
  EXPECT_EQ(staged_rows(), "1048");
  EXPECT_EQ(contents_of(dir), source);

  SendRequest again = asked;
  again.base = std::exchange(again.round, RoundId::random());
  EXPECT_TRUE(must(send(again)).database_segments.empty());
}

TEST_F(Memories, AReturnNeedsNoStateDirectoryButAMemoryOfItsVeryBase) {
  const RoundId first = replicate().id;
  land(change_and_send(1));
  SendRequest asked = way_back();
  asked.state_dir.clear();
  EXPECT_TRUE(must(send(asked)).database_segments.empty());
  asked.base = first;
  EXPECT_EQ(error_in(send(asked)).code, Code::not_found);
}

TEST_F(Memories, ASeedGivesTheDigestOfWhatIsReallyThere) {
  const Round round = must(send(request()));
  Sql(db).run(add_rows(1));
  EXPECT_EQ(must(seed_with(round)).digests, std::vector{digest_of(db)});
  must(remove_durably(db));
  EXPECT_EQ(error_in(seed_with(round)).code, Code::corrupt);
}

TEST_F(Memories, ASendersStateOfFormatOneStillServesAsABase) {
  const Round round = replicate();
  const Path state = box.scratch() / "state";
  must(remove_durably(state));
  Value index = Value::map();
  index.add("databases", encode(round.databases));
  must(write_durably(state / text("{}.json", round.id), wrap_document(index, 1)));
  must(write_durably(state / text("{}.hashes", round.id), replica::hash_each(must(read_file(db)), 4096)));
  must(send(request()));
  last = round.id;
  for (const int id : {1, 900}) {
    const Round next = change_and_send(id);
    EXPECT_LT(stored_bytes(next), a_few_pages);
    land(next);
  }
}

TEST_F(Memories, AnEditedTreeHasTheDigestOfAFreshOneThroughGrowthShrinkageAndRewrites) {
  std::mt19937 random(1);
  const std::array<int64_t, 10> sizes{0, 1, 2, 63, 64, 65, 4095, 4096, 4097, 5000};
  const Path file = replica::applied_state_file(memory);
  must(make_directories(memory));
  std::string leaves;
  replica::HashTree tree;
  for (int step = 0; step < 150; ++step) {
    const int64_t before = std::ssize(leaves) / 32;
    const int64_t blocks = random() % 2 == 0 ? before : sizes.at(random() % sizes.size());
    leaves.resize(static_cast<size_t>(blocks) * 32);
    replica::HashFile hashes(memory);
    replica::TreeEditor editor(tree, blocks * 4096, hashes);
    const unsigned rarity = 1U << (3 + random() % 9);
    for (int64_t block = 0; block < blocks; ++block) {
      if (block < before && random() % rarity != 0) continue;
      const Digest hash = sha256(std::to_string(random()));
      leaves.replace(static_cast<size_t>(block) * 32, 32, hash.bytes());
      must(editor.set(block, hash.bytes()));
    }
    replica::TreeHasher fresh;
    fresh.add_blocks(leaves);
    replica::RoundState state;
    state.databases["a"] = {{"a", 1, blocks * 4096, fresh.finish(blocks * 4096)}, must(editor.finish())};
    ASSERT_EQ(must(state.databases["a"].tree.digest()), state.databases["a"].database.digest) << step;
    must(replica::save_state(file, state, hashes));
    tree = must(replica::load_state(file)).value().databases.at("a").tree;
    ASSERT_TRUE(must(tree.leaves(0, blocks)) == leaves) << step;
  }
}

using Schemas = ReplicaTest;

TEST_F(Schemas, TheDigestFollowsMigrationsInTheWalAndNeitherRowsNorVacuum) {
  const Sql app(db, "PRAGMA journal_mode = wal; CREATE TABLE gone(x);" + add_rows(10) + "DROP TABLE gone");
  const auto schema = [&] {
    const auto before = contents_of(dir);
    const Digest digest = must(send(request())).databases.at(0).schema.value();
    EXPECT_EQ(contents_of(dir), before);
    return digest;
  };
  std::set<Digest> seen{schema()};
  for (const char* migration :
       {"CREATE INDEX i ON t(body)", "CREATE VIEW v AS SELECT 1", "CREATE TABLE a(x UNIQUE)",
        "ALTER TABLE t ADD c", "CREATE TRIGGER g AFTER DELETE ON t BEGIN SELECT 1; END",
        "CREATE VIRTUAL TABLE f USING fts5(x)", "PRAGMA user_version = 7"}) {
    app.run(migration);
    const Digest migrated = schema();
    EXPECT_TRUE(seen.insert(migrated).second) << migration;
    app.run(add_rows(10) + "VACUUM; ANALYZE");
    EXPECT_EQ(schema(), migrated) << migration;
  }
  EXPECT_FALSE(must(send(request(false))).databases.at(0).schema);
}

TEST_F(Schemas, AnUnreadableOneIsAbsent) {
  Sql(db).run(add_rows(10));
  overwrite(db, 100, std::string(100, '\xff'));
  EXPECT_FALSE(replicate().databases.at(0).schema);
}

}  // namespace
}  // namespace rehome::testing
