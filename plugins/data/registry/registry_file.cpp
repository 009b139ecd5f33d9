#include "plugins/data/registry/registry_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "sdk/internal/os/files.h"

namespace rehome::registry {
namespace {

constexpr int64_t application_id = 0x72686d52;  // "rhmR"

// Not WAL: the agent and commands both write, and up to SQLite 3.51.2 a checkpoint that races a writer can
// corrupt the file. Unlike a deleted journal, a truncated one is synced, which makes the commit durable.
constexpr const char* settings = "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL;";

// Times and intervals are in milliseconds.
constexpr const char* schema = R"(
CREATE TABLE instances (
  host TEXT PRIMARY KEY, app TEXT NOT NULL, incarnation TEXT NOT NULL, port INTEGER NOT NULL,
  dir TEXT NOT NULL, hold TEXT NOT NULL, next_due INTEGER, replication INTEGER
) WITHOUT ROWID;
CREATE UNIQUE INDEX instances_by_port ON instances (port) WHERE port > 0;
CREATE TABLE timers (
  host TEXT NOT NULL, name TEXT NOT NULL, every INTEGER NOT NULL, post TEXT NOT NULL, due INTEGER NOT NULL,
  PRIMARY KEY (host, name)
) WITHOUT ROWID;
CREATE TABLE builds (host TEXT PRIMARY KEY, document TEXT NOT NULL) WITHOUT ROWID;
)";

// Every transaction checks this, since a newer rehome may have upgraded the file meanwhile.
Result<bool> has_tables(const Connection& connection) {
  const int64_t id = TRY(connection.number("PRAGMA application_id")).value_or(0);
  const int64_t version = TRY(connection.number("PRAGMA user_version")).value_or(0);
  if (id == 0 && TRY(connection.number("SELECT count(*) FROM sqlite_schema")) == 0) return false;
  if (id != application_id) {
    return failure(Code::corrupt, "{} is not a rehome registry; move it away", connection.path());
  }
  if (version > format_with_cron) {
    return failure(Code::corrupt, "{} has format {}, and this rehome reads up to {}; {}", connection.path(),
                   version, format_with_cron, newer_format_advice);
  }
  return true;
}

Status create_tables(const Connection& connection) {
  const std::string script =
      text("{} PRAGMA application_id = {}; PRAGMA user_version = {};", schema, application_id, first_format);
  return connection.run_script(script.c_str());
}

Status run_on_empty_tables(const RegistryFile::Work& work) {
  const Connection empty = TRY(Connection::open(":memory:"));
  TRY(create_tables(empty));
  return work(empty);
}

// Creates the file with a private mode. SQLite would make it readable by everyone.
Status create_file(const Path& path) {
  TRY(make_directories(path.parent_path(), passable_directory));
  const Result<File> file = File::open(path, O_WRONLY | O_CREAT | O_EXCL, private_file);
  if (!file && file.error().code != Code::conflict) return Failure(file.error());
  return sync_directory(path.parent_path());
}

}  // namespace

Status RegistryFile::transact(Intent intent, const Context& context, const Work& work) {
  const Lock lock(mutex_);
  TRY(connect(intent));
  if (!connection_) return run_on_empty_tables(work);
  connection_->set_busy_context(&context);
  Status done = run_on_file(intent, work);
  connection_->set_busy_context(nullptr);
  // ROLLBACK fails if SQLite has already rolled back. Closing the connection ends the transaction in either
  // case. Reconnecting also repairs a connection that SQLite silently made read-only because an open for
  // writing failed.
  if (!done && (!connection_->run_script("ROLLBACK") || failed_with(done, Code::unavailable)))
    connection_.reset();
  return done;
}

Status RegistryFile::connect(Intent intent) {
  if (connection_ && !connection_->has_moved()) return {};
  connection_.reset();
  if (!TRY(is_present(path_))) {
    if (intent != Intent::create) return {};
    TRY(create_file(path_));
  }
  connection_ = TRY(Connection::open(path_));
  synced_version_.reset();
  return {};
}

// A commit is visible once its journal is truncated, but durable only once that is synced. If its writer
// failed or was killed in between, a power loss would undo it. So sync the journal before relying on the
// commit.
Status RegistryFile::sync_last_commit() {
  const std::optional<int64_t> version = TRY(connection_->number("PRAGMA data_version"));
  if (synced_version_ && synced_version_ == version) return {};
  const Result<File> journal = File::open(path_.native() + "-journal", O_RDONLY);
  if (!journal && journal.error().code != Code::not_found) return Failure(journal.error());
  // EROFS is ignored: nothing more can be written to a disk that has gone read-only, and its rows must stay
  // readable.
  if (journal && ::fsync(journal->fd()) != 0 && errno != EROFS)
    return os_error(errno, "cannot sync", journal->path().native());
  synced_version_ = version;
  return {};
}

Status RegistryFile::run_on_file(Intent intent, const Work& work) {
  const Connection& connection = *connection_;
  if (intent != Intent::read) TRY(connection.run_script(settings));
  TRY(connection.run(intent == Intent::read ? "BEGIN" : "BEGIN IMMEDIATE", {}));
  if (TRY(has_tables(connection))) {
    TRY(sync_last_commit());
    TRY(work(connection));
  } else if (intent == Intent::create) {
    TRY(create_tables(connection));
    TRY(work(connection));
  } else {
    TRY(run_on_empty_tables(work));
  }
  Status committed = connection.run("COMMIT", {});
  if (!committed && intent != Intent::read) {
    committed.error().outcome = Outcome::unknown;
    synced_version_.reset();
  }
  return committed;
}

}  // namespace rehome::registry
