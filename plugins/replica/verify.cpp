#include "plugins/replica/verify.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <cstring>

#include "plugins/common/sqlite_database.h"
#include "plugins/replica/connection.h"

namespace rehome::replica {
namespace {

using Verdict = SqliteResult<void>;

// A CHECK constraint is the app's rule, and says nothing of the file.
constexpr const char* settings =
    "PRAGMA cell_size_check = ON; PRAGMA ignore_check_constraints = ON; PRAGMA mmap_size = 0; "
    "PRAGMA cache_size = -8192;";

Verdict run_check(const Context& context, const Connection& connection, Integrity integrity) {
  TRY(connection.query(context, settings));
  const char* check = integrity == Integrity::full ? "PRAGMA integrity_check(1)" : "PRAGMA quick_check(1)";
  const std::vector<std::string> findings = TRY(connection.query(context, check));
  if (findings == std::vector<std::string>{"ok"}) return {};
  return tl::unexpected(SqliteError{SQLITE_CORRUPT, join(findings)});
}

// The check passes over a virtual table whose module is missing, without a word.
Verdict look_for_modules(const Context& context, const Connection& connection) {
  const char* virtual_tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage = 0";
  for (const std::string& name : TRY(connection.query(context, virtual_tables))) {
    const auto tried =
        connection.query(context, text("PRAGMA table_info(\"{}\")", replace_all(name, "\"", "\"\"")));
    if (!tried && tried.error().code == SQLITE_ERROR) return tl::unexpected(tried.error());
  }
  return {};
}

// SQLITE_ERROR means that nothing wrong was found, but that not everything could be looked at.
Verdict check_content(const Context& context, const Connection& connection, Integrity integrity) {
  Verdict verdict = run_check(context, connection, integrity);
  if (verdict) return look_for_modules(context, connection);
  if (verdict.error().code != SQLITE_ERROR) return verdict;
  // The quick check looks at no order and at no index's expression, so it may still find real damage.
  connection.stand_in_for_collations();
  TRY(run_check(context, connection, Integrity::quick));
  return verdict;
}

Verdict check_file(const Context& context, const Path& file, Integrity integrity) {
  const Connection connection = TRY(Connection::open(file, Connection::Access::immutable));
  Verdict verdict = check_content(context, connection, integrity);
  if (connection.disk_error() == 0) return verdict;
  return tl::unexpected(SqliteError{SQLITE_IOERR, std::strerror(connection.disk_error())});
}

const char* what_is_lacking(std::string_view message) {
  const auto mentions = [&](std::string_view word) { return message.find(word) != std::string_view::npos; };
  if (mentions("no such collation")) return "a collation";
  if (mentions("no such module")) return "a virtual table module";
  if (mentions("no such function") || mentions("unknown function")) return "a function";
  return "a feature";
}

// A warning's reason, or the error that stops the landing.
Result<std::string> judge(const DatabaseFile& database, const SqliteError& error) {
  switch (error.code) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return caused_by(
          failure(Code::corrupt,
                  "{} fails SQLite's integrity check; repair it, or to move it as it is, leave it out "
                  "of the app's `databases` or set `integrity: off`",
                  database.path),
          error.message);
    case SQLITE_ERROR:
    case SQLITE_TOOBIG:
      return text("it was not checked in full, because it needs {} that rehome's SQLite lacks",
                  what_is_lacking(error.message));
    case SQLITE_CANTOPEN:
      // SQLite takes no path of over 500 bytes.
      TRY(File::open(database.file, O_RDONLY));
      return "it was not checked, because SQLite cannot open its path";
    default:
      return caused_by(waiting(Code::unavailable, "cannot check {}", database.path), error.message);
  }
}

}  // namespace

Result<Verified> verify_databases(Context& context, const VerifyRequest& request) {
  Verified answer;
  if (request.integrity == Integrity::off) return answer;
  for (const DatabaseFile& database : request.databases) {
    if (TRY(DatabaseHead::read(TRY(File::open(database.file, O_RDONLY)))).is_opaque) {
      answer.warnings.push_back(
          {database.path, "it was not checked, because it is encrypted or has a custom header"});
      continue;
    }
    const Verdict verdict = check_file(context, database.file, request.integrity);
    // An interrupted check can report damage that is not there.
    TRY(context.carry_on());
    if (verdict) continue;
    std::string reason = TRY(judge(database, verdict.error()));
    context.log(Level::warning, text("{}: {}: {}", database.path, reason, verdict.error().message));
    answer.warnings.push_back({database.path, std::move(reason)});
  }
  return answer;
}

}  // namespace rehome::replica
