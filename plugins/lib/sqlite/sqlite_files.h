// How SQLite's files begin, and what they are called.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "sdk/internal/os/files.h"

namespace rehome {

constexpr std::string_view sqlite_header{"SQLite format 3\0", 16};
// Connections lock the 512 bytes from here on in a database file.
constexpr int64_t first_lock_byte = 0x40000000;

constexpr std::string_view wal_suffix = "-wal";
constexpr std::string_view journal_suffix = "-journal";
constexpr std::string_view shm_suffix = "-shm";
constexpr std::array<std::string_view, 3> sidecar_suffixes{wal_suffix, journal_suffix, shm_suffix};

// Of a name that ends in one of the suffixes, relative to a directory's descriptor: whether it is a regular
// file that begins as SQLite's would. One that has vanished or cannot be read is taken for SQLite's.
bool has_sidecar_content(int directory, const std::string& name);
// Whether four bytes are the magic number of the sidecar whose suffix `name` ends in.
bool is_magic_of_sidecar(std::string_view name, std::string_view beginning);

// What a file's size and its first 512 bytes show.
struct DatabaseHead {
  static Result<DatabaseHead> read(const File& file);

  bool has_header = false;
  // The file could be a database that rehome's SQLite cannot read: its pages are encrypted, or its header
  // has a custom magic string. Without `has_header`, any random file of a suitable size qualifies.
  bool is_opaque = false;
  // Each page reserves the 8 bytes in which SQLite's checksum VFS keeps its checksum.
  bool has_page_checksums = false;
};

// Whether the first 512 bytes of a page look like ciphertext. A plaintext header is ignored.
bool looks_encrypted(std::string_view page);

// Whether the file begins with the magic number of a WAL, an index or a journal.
bool has_sidecar_magic(const File& file);

// Whether `file` is a SQLite database. `name` is its path relative to the descriptor `directory`, which may
// be AT_FDCWD. A file without the header must be opaque, and must also have SQLite's sidecars, SQLite's locks
// or a usual database extension, unless the caller has another reason and sets `is_expected`.
Result<bool> is_sqlite_database(const File& file, int directory, const std::string& name,
                                bool is_expected = false);
bool has_database_extension(std::string_view name);

}  // namespace rehome
