// The format is section 3 of https://www.sqlite.org/fileformat2.html.
#include "plugins/data/replica/journal.h"

#include "plugins/data/replica/connection.h"
#include "plugins/lib/files/bytes.h"
#include "plugins/lib/sqlite/sqlite_files.h"

namespace rehome::replica {
namespace {

// SQLite writes this just before it first changes the database. The commit erases or truncates it.
constexpr std::string_view journal_magic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
constexpr int64_t longest_sqlite_path = 512;

// A transaction over several databases commits by deleting one file, the super-journal. Each journal ends
// with that file's name, the name's length, a checksum and the magic. Returns an empty path for any other
// transaction.
Result<Path> super_journal_of(const File& journal) {
  constexpr int64_t trailer_size = 16;
  const int64_t name_end = TRY(journal.status()).st_size - trailer_size;
  if (name_end < 0) return Path();
  const std::string trailer = TRY(read_part(journal, name_end, trailer_size));
  if (trailer.size() != trailer_size || !trailer.ends_with(journal_magic)) return Path();
  const int64_t length = word_at(trailer, 0);
  if (length > longest_sqlite_path || length > name_end) return Path();
  const std::string name = TRY(read_part(journal, name_end - length, static_cast<size_t>(length)));
  uint32_t sum = 0;
  // As in SQLite, the sum depends on whether this machine's char is signed.
  for (const char byte : name) sum += static_cast<uint32_t>(byte);
  return sum == word_at(trailer, 4) ? Path(name.substr(0, name.find('\0'))) : Path();
}

// SQLite treats an empty file as absent.
Result<bool> exists_for_sqlite(const Path& path) {
  const std::optional<struct stat> found = TRY(inspect(path));
  return found && (!S_ISREG(found->st_mode) || found->st_size > 0);
}

bool is_named_like_a_super_journal(const Path& path) {
  const std::string& name = path.native();
  const size_t digits = name.find_last_not_of("0123456789ABCDEF") + 1;
  return path.is_absolute() && name.size() - digits >= 8 && name.substr(0, digits).ends_with("-mj");
}

Failure only_the_app_can_roll_back(const DatabaseLocation& location) {
  return failure(Code::conflict,
                 "{} has an unfinished transaction that only its app can roll back; abort the move, let the "
                 "app start, and move again",
                 location.path());
}

Result<bool> is_uncommitted(const Path& super_journal, const DatabaseLocation& location,
                            const std::vector<Path>& databases) {
  if (TRY(exists_for_sqlite(super_journal))) {
    // After its rollback SQLite deletes the named file, whatever that is, with the agent's rights.
    if (is_named_like_a_super_journal(super_journal)) return true;
    return failure(
        Code::corrupt,
        "the journal of {} was not written by SQLite; to move both as plain files, leave the database "
        "out of the app's `databases`",
        location.path());
  }
  if (!is_named_like_a_super_journal(super_journal)) return false;
  // An app in a container knows the directory by another path. SQLite, run here, would not find the
  // super-journal, and would treat a half-finished transaction as committed.
  for (const Path& database : databases) {
    if (TRY(exists_for_sqlite(database.parent_path() / super_journal.filename()))) {
      return only_the_app_can_roll_back(location);
    }
  }
  return false;
}

// Returns true if the checksums of the first records match their pages as stored, as SQLCipher's do. An
// encrypting VFS leaves the checksums of the plaintext. rehome's SQLite would then assume that the journal
// ends there, and delete it.
Result<bool> has_checksums_of_stored_pages(const File& journal) {
  constexpr size_t header_size = 28;
  constexpr int64_t most_records = 8;
  constexpr int64_t checksum_step = 200;
  const std::string header = TRY(read_part(journal, 0, header_size));
  if (header.size() < header_size) return true;
  const int64_t records = std::min<int64_t>(word_at(header, 8), most_records);
  const int64_t first_record_at = word_at(header, 20);
  const int64_t page_size = word_at(header, 24);
  if (page_size > 65536) return false;
  // A page number, the page, and its checksum.
  const int64_t record_size = 4 + page_size + 4;
  for (int64_t number = 0; number < records; ++number) {
    const std::string record =
        TRY(read_part(journal, first_record_at + number * record_size, static_cast<size_t>(record_size)));
    if (std::ssize(record) < record_size) break;
    uint32_t checksum = word_at(header, 12);
    for (int64_t at = page_size - checksum_step; at > 0; at -= checksum_step)
      checksum += static_cast<unsigned char>(record[static_cast<size_t>(4 + at)]);
    if (checksum != word_at(record, record.size() - 4)) return false;
  }
  return true;
}

// SQLite restores the pages before it looks at the database's header, so it needs no key for that.
Status require_usable_journal(const DatabaseLocation& location) {
  const std::optional<File> database = TRY(location.open());
  const std::optional<File> journal = TRY(location.open(journal_suffix));
  if (!database || !journal || !TRY(DatabaseHead::read(*database)).is_opaque) return {};
  return TRY(has_checksums_of_stored_pages(*journal)) ? Status() : only_the_app_can_roll_back(location);
}

// Any read makes SQLite roll back in place, so the file keeps its owner and mode. The read itself may still
// fail, so success is judged by whether the journal is still hot.
Status roll_back(const Context& context, const DatabaseLocation& location,
                 const std::vector<Path>& databases) {
  TRY(require_usable_journal(location));
  const auto read =
      Connection::open(location.path(), Connection::Access::writable).and_then([&](const Connection& open) {
        return open.query(context, "PRAGMA schema_version");
      });
  TRY(context.check_not_cancelled());
  if (TRY(has_hot_journal(location, databases))) {
    return caused_by(
        waiting(Code::unavailable,
                "cannot roll back the unfinished transaction in {}; no process may have it open, and "
                "the agent must be allowed to write to it, its journal and their directory",
                location.path()),
        read ? "it is locked" : read.error().message);
  }
  return {};
}

}  // namespace

Result<bool> has_hot_journal(const DatabaseLocation& location, const std::vector<Path>& databases) {
  const std::optional<File> journal = TRY(location.open(journal_suffix));
  if (!journal || TRY(read_part(*journal, 0, journal_magic.size())) != journal_magic) return false;
  const std::optional<File> database = TRY(location.open());
  if (!database || TRY(database->status()).st_size == 0) return false;
  const Path super_journal = TRY(super_journal_of(*journal));
  if (super_journal.empty()) return true;
  return is_uncommitted(super_journal, location, databases);
}

Result<bool> has_journal_that_can_be_copied(const DatabaseLocation& location) {
  const std::optional<File> journal = TRY(location.open(journal_suffix));
  return journal && TRY(super_journal_of(*journal)).empty() && TRY(has_hot_journal(location, {})) &&
         require_usable_journal(location).has_value();
}

Status roll_back_copy(const Context& context, const DatabaseLocation& copy) {
  return TRY(has_journal_that_can_be_copied(copy))
             ? roll_back(context, copy, {})
             : waiting(Code::conflict, "{} changed while it was read; something still writes to it",
                       copy.path());
}

Status roll_back_hot_journals(Context& context, const DatabaseFiles& request) {
  std::vector<Path> files;
  files.reserve(request.databases.size());
  for (const DatabaseFile& database : request.databases) files.push_back(database.file);
  for (const Path& file : files) {
    const DatabaseLocation location = TRY(DatabaseLocation::of(file));
    if (!TRY(has_hot_journal(location, files))) continue;
    TRY(roll_back(context, location, files));
    TRY(sync_directory(location.path().parent_path()));
    context.log(Level::info, text("rolled back an unfinished transaction in {}", location.path()));
    TRY(context.fault_point("replica.rolled_back"));
  }
  return {};
}

}  // namespace rehome::replica
