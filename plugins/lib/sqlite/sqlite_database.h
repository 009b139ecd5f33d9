// Recognises SQLite databases, including encrypted ones that do not begin with SQLite's header.
#pragma once

#include <string>
#include <string_view>

#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/os/files.h"

namespace rehome {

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
