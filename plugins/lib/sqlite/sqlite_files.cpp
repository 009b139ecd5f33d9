// SQLite's file formats are described at https://www.sqlite.org/fileformat2.html.
#include "plugins/lib/sqlite/sqlite_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>

#include "sdk/internal/os/files.h"

namespace rehome {
namespace {

constexpr size_t smallest_page = 512;
constexpr size_t reserved_bytes_at = 20;
constexpr size_t payload_fractions_at = 21;
constexpr std::string_view payload_fractions = "@  ";  // Always 64, 32 and 32.
// SQLite leaves these bytes of the header zero.
constexpr size_t unused_at = 72;
constexpr size_t unused_size = 20;
constexpr int64_t first_wal_page_at = 32 + 24;

// Reads 512 bytes. Returns an empty string if the file ends sooner or cannot be read.
std::string smallest_page_at(const File& file, int64_t offset) {
  std::string bytes(smallest_page, '\0');
  return file.read_at(offset, bytes).value_or(0) == bytes.size() ? bytes : "";
}

std::optional<File> open_sidecar(int directory, const std::string& name) {
  struct stat status {};
  if (::fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  Fd fd(::openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return fd ? std::optional(File(std::move(fd), name)) : std::nullopt;
}

bool has_sidecar(int directory, const std::string& name) {
  return std::ranges::any_of(sidecar_suffixes, [&](std::string_view suffix) {
    const std::optional<File> sidecar = open_sidecar(directory, name + std::string(suffix));
    return sidecar && has_sidecar_magic(*sidecar);
  });
}

// Returns true if there is a WAL whose pages must not be applied to `file`: one that a VFS has encrypted as a
// whole, or a plain one beside an encrypted file. Such a pair can be copied exactly only as two ordinary
// files.
bool has_foreign_wal(const File& file, int directory, const std::string& name) {
  const std::string wal_name = name + std::string(wal_suffix);
  const std::optional<File> wal = open_sidecar(directory, wal_name);
  if (!wal) return false;
  if (!has_sidecar_content(directory, wal_name)) return true;
  const std::string page = smallest_page_at(*wal, first_wal_page_at);
  return has_sidecar_magic(*wal) && page.find_first_not_of('\0') != std::string::npos &&
         !looks_encrypted(page) && looks_encrypted(smallest_page_at(file, 0));
}

// A lock on the whole file covers SQLite's bytes too, but does not begin there.
bool has_sqlite_lock(const File& file) {
  struct flock lock {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first_lock_byte, .l_len = 512
  };
  return ::fcntl(file.fd(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
         lock.l_start >= first_lock_byte;
}

}  // namespace

bool has_sidecar_content(int directory, const std::string& name) {
  using namespace std::string_view_literals;
  struct stat status {};
  if (::fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return true;
  if (!S_ISREG(status.st_mode)) return false;
  const Fd file(::openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::array<char, 4> first{};
  if (!file || ::pread(file.get(), first.data(), first.size(), 0) < 0) return true;
  const std::string_view beginning(first.data(), first.size());
  // Zeros mean that the file is empty, is not yet written, or is a journal whose header a commit has cleared.
  return beginning == "\0\0\0\0"sv || is_magic_of_sidecar(name, beginning);
}

bool is_magic_of_sidecar(std::string_view name, std::string_view beginning) {
  using namespace std::string_view_literals;
  if (name.ends_with(wal_suffix)) return beginning.starts_with("\x37\x7f\x06"sv);
  if (name.ends_with(journal_suffix)) return beginning == "\xd9\xd5\x05\xf9"sv;
  // The index begins with the number 3007000, in its machine's byte order.
  return beginning == "\x18\xe2\x2d\x00"sv || beginning == "\x00\x2d\xe2\x18"sv;
}

Result<DatabaseHead> DatabaseHead::read(const File& file) {
  std::string bytes(smallest_page, '\0');
  const size_t got = TRY(file.read_at(0, bytes));
  const std::string_view page = std::string_view(bytes).substr(0, got);
  DatabaseHead head{.has_header = page.starts_with(sqlite_header)};
  if (got < smallest_page) return head;
  const bool has_zeros = page.substr(unused_at, unused_size).find_first_not_of('\0') == std::string::npos;
  const bool has_fields = has_zeros && page.substr(payload_fractions_at).starts_with(payload_fractions);
  head.has_page_checksums = has_fields && page[reserved_bytes_at] == 8;
  head.is_opaque = (has_fields ? !head.has_header : looks_encrypted(page)) &&
                   TRY(file.status()).st_size % int64_t{smallest_page} == 0;
  return head;
}

bool looks_encrypted(std::string_view page) {
  constexpr size_t longest_plaintext_header = 128;
  // 384 random bytes have 199 different values on average, with a standard deviation of 5.
  constexpr size_t fewest_values = 160;
  if (page.size() < smallest_page) return false;
  std::bitset<256> values;
  for (const char byte : page.substr(longest_plaintext_header, smallest_page - longest_plaintext_header))
    values.set(static_cast<unsigned char>(byte));
  return values.count() >= fewest_values;
}

bool has_sidecar_magic(const File& file) {
  std::string beginning(4, '\0');
  return file.read_at(0, beginning) && std::ranges::any_of(sidecar_suffixes, [&](std::string_view suffix) {
           return is_magic_of_sidecar(suffix, beginning);
         });
}

bool has_database_extension(std::string_view name) {
  constexpr std::array<std::string_view, 5> extensions{".db", ".db3", ".sqlite", ".sqlite3", ".sqlcipher"};
  return std::ranges::any_of(extensions, [&](std::string_view each) { return name.ends_with(each); });
}

Result<bool> is_sqlite_database(const File& file, int directory, const std::string& name, bool is_expected) {
  const DatabaseHead head = TRY(DatabaseHead::read(file));
  if (head.has_header || !head.is_opaque) return head.has_header;
  return (is_expected || has_database_extension(name) || has_sqlite_lock(file) ||
          has_sidecar(directory, name)) &&
         !has_foreign_wal(file, directory, name);
}

}  // namespace rehome
