// The contract of the archive and the replica: awkward files and databases are sent in two rounds, applied,
// and compared with the originals. The hooks are called as plugins/lib/transfer calls them.
#include <fcntl.h>

#include <array>

#include "core/tools/contracts/awkward_tree.h"
#include "core/tools/contracts/lone_box.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/internal/store/objects.h"

namespace rehome::contracts {
namespace {

struct SampleDatabase {
  const char* path;
  const char* pragmas;
  const char* change;  // What happens to it between the rounds.
};

// Sorted by path. The sample app leaves its commits in the WAL.
constexpr std::array sample_databases{
    SampleDatabase{"big pages.sqlite", "PRAGMA page_size = 65536",
                   "UPDATE t SET b = randomblob(9) WHERE n = 7"},
    SampleDatabase{"deep/no-suffix", "PRAGMA page_size = 512", "INSERT INTO t VALUES (0, randomblob(90000))"},
    SampleDatabase{"shrinks.db", "PRAGMA auto_vacuum = FULL", "DELETE FROM t WHERE n > 3"},
    SampleDatabase{"unchanged.db", "PRAGMA user_version = 7", "SELECT 1"},
    SampleDatabase{"wal.db", "PRAGMA journal_mode = WAL", "DELETE FROM t WHERE n % 2 = 0"}};

constexpr const char* fill_database =
    "CREATE TABLE t (n INTEGER PRIMARY KEY, b BLOB);"
    "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 100) "
    "INSERT INTO t SELECT n, randomblob(n * 20) FROM c";
constexpr const char* read_database = "PRAGMA integrity_check; PRAGMA user_version; SELECT n, hex(b) FROM t";

class RoundTrip {
 public:
  RoundTrip(Trial& trial, const Config& config)
      : trial_(trial), config_(config), root_(trial.plan.root / "trip"), dir_(root_ / "original") {
    for (const SampleDatabase& each : sample_databases) databases_.emplace_back(each.path);
  }

  Status run() {
    trial_.begin("the making of awkward data");
    TRY(make_data());
    const Round first = TRY(send("the first round", std::nullopt));
    TRY(change_data());
    const Round second = TRY(send("a round of changes", first.id));
    TRY(apply(first, root_ / "staging"));
    TRY(apply(second, root_ / "staging"));
    // A round that was interrupted is applied again.
    const DatabaseFiles staged = TRY(apply(second, root_ / "staging"));
    TRY(check_copy(second, staged));
    TRY(check_local_copy());
    TRY(check_damage_is_noticed(second));
    TRY(check_hot_journal());
    return check_altered_segments(first);
  }

 private:
  // Each call starts the plugin anew, since an agent may be restarted between any two.
  template <class Args, class Answer>
  Result<Answer> call(const Hook<Args, Answer>& hook, const std::type_identity_t<Args>& args) {
    BoxHooks box(config_);
    return ask(box.task(), hook, args);
  }

  Result<std::string> sql(const Path& file, const std::string& statements) const {
    const Finished finished = TRY(run_command(
        {.arguments = {sandbox::sample_program(), "sql", file, statements}, .timeout = trial_.plan.limit}));
    TRY(require(finished.exit_status == 0, "SQLite cannot use {}: {}", file.filename(),
                trim(finished.errors)));
    return finished.output;
  }

  Status make_data() const {
    // The large file needs more than one segment.
    TRY(make_awkward_tree(dir_, size_t{9} << 20U));
    TRY(make_directories(dir_ / "deep"));
    for (const SampleDatabase& each : sample_databases)
      TRY(sql(dir_ / each.path, text("{}; {}", each.pragmas, fill_database)));
    return {};
  }

  Status change_data() const {
    for (const SampleDatabase& each : sample_databases) TRY(sql(dir_ / each.path, each.change));
    return change_awkward_tree(dir_);
  }

  Result<Round> send(const char* step, const std::optional<RoundId>& base) {
    trial_.begin(text("the sending of {}", step));
    const Survey survey = TRY(call(hooks::archive_survey, {dir_}));
    TRY(require(survey.databases == databases_, "archive.survey found the databases [{}], and not [{}]",
                join(survey.databases), join(databases_)));
    const RoundId id = RoundId::random();
    SendRequest request{.host = host_,
                        .dir = dir_,
                        .databases = databases_,
                        .prefix = text("lanes/{}/verify/{}/", host_, id),
                        .round = id,
                        .base = base,
                        .state_dir = root_ / "sent-databases",
                        .stopped = true};
    TRY(make_directories(request.state_dir));
    const SentDatabases pages = TRY(call(hooks::replica_send, request));
    TRY(require(pages.databases.size() == databases_.size(), "replica.send listed {} of {} databases",
                pages.databases.size(), databases_.size()));
    request.state_dir = root_ / "sent-files";
    TRY(make_directories(request.state_dir));
    const SentFiles files = TRY(call(hooks::archive_send, request));
    Round round{id, base, pages.segments, files.segments, pages.databases, files.digest};
    round.bytes = round.database_bytes() + files.bytes;
    round.carries_acls = files.carries_acls;
    return round;
  }

  Result<ApplyRequest> request_to_apply(const Round& round, const Path& staging) const {
    TRY(make_directories(staging));
    return ApplyRequest{.host = host_, .round = round, .staging = staging};
  }

  Result<DatabaseFiles> apply(const Round& round, const Path& staging) {
    trial_.begin("the applying of the rounds");
    TRY(call(hooks::archive_apply, TRY(request_to_apply(round, staging / "files"))));
    return call(hooks::replica_apply, TRY(request_to_apply(round, staging / "databases")));
  }

  std::vector<DatabaseFile> databases_in(const Path& dir) const {
    std::vector<DatabaseFile> files;
    files.reserve(databases_.size());
    for (const Path& path : databases_) files.push_back({path, dir / path});
    return files;
  }

  Status require_same_data(const Path& copy) const {
    TRY(require_same_tree(dir_, copy, databases_));
    for (const Path& path : databases_) {
      TRY(require(TRY(is_present(copy / path)), "the copy lacks the database {}", path));
      TRY(require(TRY(sql(copy / path, read_database)) == TRY(sql(dir_ / path, read_database)),
                  "the copy of the database {} has other rows", path));
    }
    return {};
  }

  Result<bool> has_files_of(const Round& round, const Path& dir) {
    return TRY(call(hooks::archive_digest, {.host = host_, .dir = dir, .databases = databases_})).digest ==
           round.files;
  }

  Result<bool> has_databases_of(const Round& round, const Path& dir) {
    const Digests found = TRY(call(hooks::replica_digest, {host_, databases_in(dir)}));
    return std::ranges::equal(found.digests, round.databases, {}, {}, &Database::digest);
  }

  Status check_copy(const Round& round, const DatabaseFiles& staged) {
    trial_.begin("the comparison of the copy with the original");
    tree_ = TRY(call(hooks::archive_assemble, {root_ / "staging/files", staged.databases})).tree;
    // SQLite is about to open the copy, so the digests come first. A difference in the data says more,
    // though.
    const Result<bool> same_files = has_files_of(round, tree_);
    const Result<bool> same_databases = has_databases_of(round, tree_);
    const Result<Verified> verified = call(hooks::replica_verify, {databases_in(tree_)});
    TRY(require_same_data(tree_));
    TRY(verified);
    TRY(require(TRY(same_files), "archive.digest of a true copy is not the digest that archive.send gave"));
    return require(TRY(same_databases), "replica.digest of a true copy is not what replica.send gave");
  }

  Status check_local_copy() {
    trial_.begin("a copy by archive.copy");
    TRY(call(hooks::archive_copy, {dir_, root_ / "local-copy"}));
    return require_same_data(root_ / "local-copy");
  }

  Status check_damage_is_noticed(const Round& round) {
    trial_.begin("the check of a damaged copy");
    TRY(TRY(File::open(tree_ / "large", O_WRONLY)).write_at(5000, "damaged by verify"));
    TRY(require(!TRY(has_files_of(round, tree_)), "archive.digest did not change with a file"));
    // This overwrites the header of the table's root page.
    TRY(TRY(File::open(tree_ / "unchanged.db", O_WRONLY)).write_at(4096, std::string(100, '\xff')));
    TRY(require(!TRY(has_databases_of(round, tree_)), "replica.digest did not change with a database"));
    return require_refusal(call(hooks::replica_verify, {databases_in(tree_)}), Code::corrupt,
                           "replica.verify");
  }

  // The small cache makes SQLite write to the file, and the program exits without a commit.
  Status check_hot_journal() {
    trial_.begin("the checkpoint of a database whose app has crashed in a transaction");
    const Path file = root_ / "crashed.db";
    TRY(sql(file, fill_database));
    const std::string committed = TRY(read_file(file));
    TRY(sql(file, "PRAGMA cache_size = 1; BEGIN; UPDATE t SET b = zeroblob(9000)"));
    TRY(call(hooks::replica_checkpoint, {{{file.filename(), file}}}));
    return require(TRY(read_file(file)) == committed, "replica.checkpoint did not roll its journal back");
  }

  Status alter(const std::vector<Segment>& segments) {
    BoxHooks box(config_);
    for (const Segment& segment : segments) {
      std::string bytes = TRY(get_bytes(box.task(), {"", segment.key})).value_or(StoredBytes()).bytes;
      TRY(require(!bytes.empty(), "the round lists the segment {}, which was not stored", segment.key));
      ++bytes.at(bytes.size() / 2);
      TRY(put_bytes(box.task(), {"", segment.key}, bytes));
    }
    return {};
  }

  Status check_altered_segments(const Round& round) {
    trial_.begin("the applying of segments that were altered in the store");
    TRY(alter(round.file_segments));
    TRY(alter(round.database_segments));
    TRY(require_refusal(call(hooks::archive_apply, TRY(request_to_apply(round, root_ / "altered-files"))),
                        Code::corrupt, "archive.apply"));
    return require_refusal(call(hooks::replica_apply, TRY(request_to_apply(round, root_ / "altered-pages"))),
                           Code::corrupt, "replica.apply");
  }

  Trial& trial_;
  const Config& config_;
  const HostName host_ = sandbox::sample_host();
  Path root_;
  Path dir_;
  Path tree_;  // The assembled copy.
  std::vector<Path> databases_;
};

}  // namespace

Case round_trip_case() {
  return {"round-trip",
          "make the apply hooks rebuild exactly what the send hooks read, and let digests cover all of it",
          [](Trial& trial) -> Status {
            TRY(require_sample_program(trial));
            return on_lone_box(trial, [&](const Config& config) {
              return with_empty_store(trial, config, [&] { return RoundTrip(trial, config).run(); });
            });
          }};
}

}  // namespace rehome::contracts
