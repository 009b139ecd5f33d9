// The fixture of the replica's tests: a source directory with real SQLite databases, a store and a staging
// directory.
#pragma once

#include <gmock/gmock.h>
#include <sqlite3.h>

#include <map>

#include "plugins/data/replica/change_tracker.h"
#include "sdk/cpp/hooks/data.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {

using ::testing::HasSubstr;

constexpr int64_t mib = 1 << 20;
constexpr int64_t a_few_pages = 65536;

// An app's connection. It checkpoints only when told to, and when it closes.
class Sql {
 public:
  explicit Sql(const Path& file, const std::string& first = "");
  // Returns the first column of the last row.
  std::string run(const std::string& sql) const;
  sqlite3* handle() const { return handle_.get(); }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

// Returns SQL that adds rows of about 1 KiB to the table t, and creates the table if needed.
std::string add_rows(int count);
void overwrite(const Path& file, int64_t offset, std::string_view bytes);
// The digest of each file below a directory.
std::map<std::string, std::string> contents_of(const Path& dir);
int64_t stored_bytes(const Round& round);

class ReplicaTest : public ::testing::Test {
 protected:
  ReplicaTest();

  // Returns a request for the round after the last one that was sent.
  SendRequest request(bool stopped = true) const;
  Result<Round> send(const SendRequest& asked);
  Round remember(const SendRequest& asked, const SentDatabases& sent);
  Result<DatabaseFiles> apply(const Round& round);
  // Applies a round, and expects each staged file, and what replica.apply says of it, to have the round's
  // size and digest.
  void land(const Round& round);
  // Sends a round and lands it.
  Round replicate();

  Digest digest_of(const Path& file);
  Result<Verified> verify(const Path& file, Integrity integrity = Integrity::full);
  std::string staged_rows(const Path& path = "app.db") const;
  // Expects the staged file to be what SQLite makes of a copy of the source and its sidecars.
  void expect_staged_as_sqlite_recovers(const Path& path = "app.db");

  TestBox box;
  HostName host = must(HostName::parse("shop.example.com"));
  Path dir = box.scratch() / "source";
  Path db = dir / "app.db";
  Path wal = dir / "app.db-wal";
  Path staging = box.scratch() / "staging";
  std::vector<Path> databases{"app.db"};
  Path memory = box.scratch() / "memory";
  // For tests that call send_round themselves. The plugin has its own.
  replica::Followers followers{built_installation().plugin_dir / "wal-follower"};
  std::optional<RoundId> last;
  std::map<Path, Path> staged;
};

}  // namespace rehome::testing
