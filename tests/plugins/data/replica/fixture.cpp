#include "tests/plugins/data/replica/fixture.h"

#include <fcntl.h>

namespace rehome::testing {

Sql::Sql(const Path& file, const std::string& first) : handle_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  sqlite3_open(file.c_str(), &opened);
  handle_.reset(opened);
  run("PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 0;" + first);
}

std::string Sql::run(const std::string& sql) const {
  std::string value;
  const auto keep = [](void* kept, int, char** columns, char**) {
    *static_cast<std::string*>(kept) = columns[0] ? columns[0] : "";
    return 0;
  };
  if (sqlite3_exec(handle(), sql.c_str(), keep, &value, nullptr) != SQLITE_OK) {
    throw std::runtime_error(text("{}: {}", sql, sqlite3_errmsg(handle())));
  }
  return value;
}

std::string add_rows(int count) {
  return text(
      "CREATE TABLE IF NOT EXISTS t(id INTEGER PRIMARY KEY, body BLOB);"
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
      "INSERT INTO t(body) SELECT randomblob(1000) FROM n;",
      count);
}

void overwrite(const Path& file, int64_t offset, std::string_view bytes) {
  must(must(File::open(file, O_WRONLY | O_CREAT)).write_at(offset, bytes));
}

std::map<std::string, std::string> contents_of(const Path& dir) {
  std::map<std::string, std::string> contents;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir)) {
    if (entry.is_regular_file()) contents[entry.path()] = sha256(must(read_file(entry.path()))).str();
  }
  return contents;
}

int64_t stored_bytes(const Round& round) {
  int64_t bytes = 0;
  for (const Segment& segment : round.database_segments) bytes += segment.size;
  return bytes;
}

ReplicaTest::ReplicaTest() { must(make_directories(dir)); }

SendRequest ReplicaTest::request(bool stopped) const {
  const RoundId round = RoundId::random();
  return {.host = host,
          .dir = dir,
          .databases = databases,
          .prefix = text("lane/{}/", round),
          .round = round,
          .base = last,
          .state_dir = box.scratch() / "state",
          .stopped = stopped};
}

Result<Round> ReplicaTest::send(const SendRequest& asked) {
  const SentDatabases sent = TRY(box.context().call(hooks::replica_send, asked));
  return remember(asked, sent);
}

Round ReplicaTest::remember(const SendRequest& asked, const SentDatabases& sent) {
  last = asked.round;
  return {
      .id = asked.round, .base = asked.base, .database_segments = sent.segments, .databases = sent.databases};
}

Result<DatabaseFiles> ReplicaTest::apply(const Round& round) {
  return box.context().call(hooks::replica_apply, {host, "", round, staging, memory});
}

void ReplicaTest::land(const Round& round) {
  staged.clear();
  const DatabaseFiles applied = must(apply(round));
  for (const DatabaseFile& file : applied.databases) staged[file.path] = file.file;
  for (size_t i = 0; i < round.databases.size(); ++i)
    EXPECT_EQ(applied.digests.at(i), round.databases[i].digest);
  EXPECT_EQ(must(list_directory(staging)).size(), round.databases.size());
  for (const Database& database : round.databases) {
    EXPECT_EQ(must(inspect(staged.at(database.path)))->st_size, database.size);
    EXPECT_EQ(digest_of(staged.at(database.path)).str(), database.digest.str());
  }
}

Round ReplicaTest::replicate() {
  Round round = must(send(request()));
  land(round);
  return round;
}

Digest ReplicaTest::digest_of(const Path& file) {
  return must(box.context().call(hooks::replica_digest, {host, {{"app.db", file}}})).digests.at(0);
}

Result<Verified> ReplicaTest::verify(const Path& file, Integrity integrity) {
  return box.context().call(hooks::replica_verify, {{{"data/shop.db", file}}, integrity});
}

std::string ReplicaTest::staged_rows(const Path& path) const {
  return Sql(staged.at(path)).run("SELECT count(*) FROM t");
}

void ReplicaTest::expect_staged_as_sqlite_recovers(const Path& path) {
  const ScratchDir copy;
  std::filesystem::copy(dir, copy.path(), std::filesystem::copy_options::recursive);
  std::filesystem::remove(copy / text("{}-shm", path));
  EXPECT_EQ(Sql(copy / path).run("PRAGMA integrity_check"), "ok");
  EXPECT_TRUE(must(read_file(copy / path)) == must(read_file(staged.at(path))));
}

}  // namespace rehome::testing
