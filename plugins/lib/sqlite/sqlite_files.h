// Recognises SQLite's files by their names and first bytes, without using SQLite. That includes encrypted
// databases, which do not begin with SQLite's header. The replica, the archive, the roles and the runtimes
// use it.
//
// A sidecar is a file that SQLite keeps beside a database: its WAL, its WAL index or its rollback journal.
//
// The functions that take a name open files. Closing those drops this process's POSIX locks on them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "sdk/internal/os/files.h"

namespace rehome {

constexpr std::string_view sqlite_header{"SQLite format 3\0", 16};
// SQLite's connections lock the 512 bytes that begin at this offset of a database file.
constexpr int64_t first_lock_byte = 0x40000000;

constexpr std::string_view wal_suffix = "-wal";
constexpr std::string_view journal_suffix = "-journal";
constexpr std::string_view shm_suffix = "-shm";
constexpr std::array<std::string_view, 3> sidecar_suffixes{wal_suffix, journal_suffix, shm_suffix};

// Tells a real sidecar from an upload that merely has such a name. `name` ends in a sidecar's suffix, and is
// relative to the descriptor `directory`. Returns true for a regular file that begins with that sidecar's
// magic number or with zeros, and also if the file has vanished or cannot be read.
bool has_sidecar_content(int directory, const std::string& name);
// Returns true if `beginning`, a file's first four bytes, is the magic number for the suffix of `name`.
bool is_magic_of_sidecar(std::string_view name, std::string_view beginning);

// What a file's size and its first 512 bytes reveal.
struct DatabaseHead {
  static Result<DatabaseHead> read(const File& file);

  bool has_header = false;  // The file begins with `sqlite_header`.
  // The file could be a database that rehome's SQLite cannot read: its pages are encrypted, or its header
  // has a custom magic string. Without `has_header`, any random file of a suitable size qualifies.
  bool is_opaque = false;
  // Each page reserves the 8 bytes in which SQLite's checksum VFS keeps its checksum.
  bool has_page_checksums = false;
};

// Returns true if the first 512 bytes of a page look like ciphertext. A plaintext header is ignored.
bool looks_encrypted(std::string_view page);

// Returns true if the file begins with the magic number of any sidecar.
bool has_sidecar_magic(const File& file);

// Returns true if `file` is a SQLite database. `name` is its path relative to the descriptor `directory`,
// which may be AT_FDCWD. A file without the header must be opaque, and must also have SQLite's sidecars,
// SQLite's locks or a usual database extension, unless the caller has another reason and sets `is_expected`.
Result<bool> is_sqlite_database(const File& file, int directory, const std::string& name,
                                bool is_expected = false);
bool has_database_extension(std::string_view name);

}  // namespace rehome
