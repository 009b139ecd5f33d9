// replica.digest and replica.verify: the two ways to check a copy of a database.
#include <fcntl.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <span>

#include "plugins/data/replica/connection.h"
#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/image_scanner.h"
#include "plugins/lib/files/bytes.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::replica {
namespace {

constexpr size_t most_findings = 1000;
constexpr size_t findings_shown = 3;
constexpr size_t longest_shown = 300;
// Where a database's header has the version of the SQLite that last wrote to it.
constexpr int64_t writer_version_at = 96;

// CHECK constraints are ignored, because they are the app's rules and say nothing about damage to the file.
constexpr const char* check_settings =
    "PRAGMA cell_size_check = ON; PRAGMA ignore_check_constraints = ON; PRAGMA mmap_size = 0; "
    "PRAGMA cache_size = -8192;";

struct Check {
  std::vector<std::string> findings;  // In SQLite's words.
  bool is_complete = true;
  std::optional<SqliteError> unparsable;  // Why a part of the schema was skipped.
  std::optional<SqliteError> error;       // Any other reason why not everything was checked.
};

bool means_damage(const SqliteError& error) {
  return error.code == SQLITE_CORRUPT || error.code == SQLITE_NOTADB;
}

// SQLite has no codes for its findings, so their text is matched. These two are expected when it does not
// know all tables and indexes.
bool follows_from_skipped_schema(std::string_view finding) {
  return finding.ends_with("never used") || finding.starts_with("max rootpage");
}

void run_check(const Context& context, const Connection& connection, Integrity integrity, Check& check) {
  const char* pragma = integrity == Integrity::full ? "integrity_check" : "quick_check";
  auto answer = connection.query(context, check_settings);
  if (answer) answer = connection.query(context, text("PRAGMA {}({})", pragma, most_findings));
  check.findings.clear();
  for (const std::string& row : answer ? *answer : answer.error().rows) {
    for (const std::string_view line : split(row, '\n')) {
      if (line != "ok" && !line.starts_with("*** in database")) check.findings.emplace_back(line);
    }
  }
  check.is_complete = answer && check.findings.size() < most_findings;
  if (check.unparsable) std::erase_if(check.findings, follows_from_skipped_schema);
  if (answer) return;
  if (!means_damage(answer.error())) {
    check.error = answer.error();
  } else if (check.findings.empty()) {
    check.findings = {answer.error().message};
  }
}

// The integrity check silently skips a virtual table whose module is missing. This finds such tables.
SqliteResult<void> look_for_modules(const Context& context, const Connection& connection) {
  const char* virtual_tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage = 0";
  for (const std::string& name : TRY(connection.query(context, virtual_tables))) {
    const auto tried =
        connection.query(context, text("PRAGMA table_info(\"{}\")", replace_all(name, "\"", "\"\"")));
    if (!tried && tried.error().code == SQLITE_ERROR) return tl::unexpected(tried.error());
  }
  return {};
}

Check check_content(const Context& context, const Connection& connection, Integrity integrity) {
  // This reads only the header, and fails if that is damaged or the file is cut short.
  if (const auto header = connection.query(context, "PRAGMA schema_version"); !header) {
    if (!means_damage(header.error())) return {.error = header.error()};
    return {.findings = {header.error().message}, .is_complete = false};
  }
  Check check;
  // SQLite has one code for a damaged file and for a definition that it cannot parse. Only the second goes
  // away when such definitions are skipped.
  const char* read_schema = "PRAGMA cell_size_check = ON; SELECT count(*) FROM sqlite_master";
  if (const auto schema = connection.query(context, read_schema); !schema) {
    if (!means_damage(schema.error())) return {.error = schema.error()};
    connection.skip_unparsable_schema();
    if (connection.query(context, read_schema)) check.unparsable = schema.error();
  }
  run_check(context, connection, integrity, check);
  if (check.error && check.error->code == SQLITE_ERROR) {
    // The quick check uses no collation order and no index expression, so it can still find real damage.
    connection.stub_missing_collations();
    run_check(context, connection, Integrity::quick, check);
  } else if (!check.error && check.findings.empty()) {
    if (const auto modules = look_for_modules(context, connection); !modules) check.error = modules.error();
  }
  return check;
}

Check check_file(const Context& context, const Path& file, const Image& image, Integrity integrity) {
  // An immutable connection ignores a WAL, so the commits in one are read through the image.
  std::optional<ImageVfs> vfs;
  if (image.log_end().frames > 0) vfs.emplace(image);
  const auto connection = Connection::open(file, Connection::Access::immutable, vfs ? vfs->name() : nullptr);
  if (!connection) return {.error = connection.error()};
  Check check = check_content(context, *connection, integrity);
  if (connection->disk_error() == 0) return check;
  return {.error = SqliteError{SQLITE_IOERR, std::strerror(connection->disk_error())}};
}

const char* what_is_lacking(std::string_view message) {
  const auto mentions = [&](std::string_view word) { return message.find(word) != std::string_view::npos; };
  if (mentions("no such collation")) return "a collation";
  if (mentions("no such module")) return "a virtual table module";
  if (mentions("no such function") || mentions("unknown function")) return "a function";
  return "a feature";
}

// Returns the text of a warning, or an error if the check may succeed later.
Result<std::string> why_unchecked(const DatabaseFile& database, const SqliteError& error) {
  switch (error.code) {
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

// Returns a finding without the numbers and names that change as an app writes or migrates. A row that breaks
// a constraint is the app's business and no damage to the file, so it has no kind. SQLite reports findings
// only as sentences.
std::string kind_of(std::string finding) {
  if (finding.starts_with("CHECK constraint failed") || finding.starts_with("non-unique entry") ||
      finding.find(" value in ") != std::string::npos)
    return "";
  finding.resize(std::min(finding.size(), finding.find(" index ")));
  std::erase_if(finding, [](char c) { return c >= '0' && c <= '9'; });
  return finding;
}

Damage damage_of(const Path& path, const Check& check) {
  std::set<std::string> kinds;
  for (const std::string& finding : check.findings) kinds.insert(kind_of(finding));
  kinds.erase("");
  const size_t shown = std::min(findings_shown, check.findings.size());
  const std::string examples = join(std::span(check.findings).first(shown), " / ").substr(0, longest_shown);
  return {path,
          text("SQLite's integrity check reports \"{}\"{}", escape_controls(examples),
               shown < check.findings.size() ? " and more" : ""),
          {kinds.begin(), kinds.end()},
          check.is_complete};
}

// If a newer SQLite last wrote the database, an unparsable definition is only a warning. Otherwise it may be
// damage.
Status note_unparsable_schema(const Path& path, const Image& image, Verified& answer) {
  std::string field(4, '\0');
  TRY(image.read(writer_version_at, field));
  const uint32_t writer = word_at(field, 0);
  const std::string reason =
      text("SQLite {} cannot parse all of its schema, so the integrity check left that part out",
           sqlite3_libversion());
  if (writer > static_cast<uint32_t>(sqlite3_libversion_number())) {
    answer.warnings.push_back({path, text("{} (the newer SQLite {}.{}.{} wrote it)", reason,
                                          writer / 1'000'000, writer / 1000 % 1000, writer % 1000)});
    return {};
  }
  if (answer.damage.empty() || answer.damage.back().path != path)
    answer.damage.push_back({path, reason + " (it may need a newer SQLite)"});
  answer.damage.back().kinds.emplace_back("unparsable schema");
  return {};
}

Status verify_one(Context& context, const DatabaseFile& database, Integrity integrity, Verified& answer) {
  if (TRY(DatabaseHead::read(TRY(File::open(database.file, O_RDONLY)))).is_opaque) {
    answer.warnings.push_back(
        {database.path, "it was not checked, because it is encrypted or has a custom header"});
    return {};
  }
  const std::optional<Image> image = TRY(Image::open(context, TRY(DatabaseLocation::of(database.file))));
  if (!image) return waiting(Code::unavailable, "cannot check {}", database.path);
  const Check check = check_file(context, database.file, *image, integrity);
  // An interrupted check can report damage that is not there.
  TRY(context.check_not_cancelled());
  if (check.error) {
    std::string reason = TRY(why_unchecked(database, *check.error));
    context.log(Level::warning, text("{}: {}: {}", database.path, reason, check.error->message));
    answer.warnings.push_back({database.path, std::move(reason)});
  }
  if (!check.findings.empty()) {
    answer.damage.push_back(damage_of(database.path, check));
    context.log(Level::warning, text("{}: {}", database.path, answer.damage.back().reason));
  }
  if (!check.unparsable) return {};
  context.log(Level::warning,
              text("{}: a part of its schema was not checked: {}", database.path, check.unparsable->message));
  return note_unparsable_schema(database.path, *image, answer);
}

}  // namespace

Result<Digests> digest_databases(Context& context, const DatabaseDigestRequest& request) {
  ImageScanner scanner(context, request.host);
  Digests answer;
  for (const DatabaseFile& database : request.databases) {
    const DatabaseLocation location = TRY(DatabaseLocation::of(database.file));
    const std::optional<Image> image = TRY(Image::open(context, location));
    if (!image) return waiting(Code::not_found, "the database {} is missing", database.path);
    answer.digests.push_back(TRY(scanner.scan(*image)));
    TRY(require_unchanged(location, image->stamp()));
  }
  return answer;
}

Result<Verified> verify_databases(Context& context, const VerifyRequest& request) {
  Verified answer;
  if (request.integrity == Integrity::off) return answer;
  for (const DatabaseFile& database : request.databases) {
    TRY(verify_one(context, database, request.integrity, answer));
    if (!request.lists_damage && !answer.damage.empty())
      return failure(Code::corrupt, "{}: {}; repair it", database.path, answer.damage.front().reason);
  }
  return answer;
}

}  // namespace rehome::replica
