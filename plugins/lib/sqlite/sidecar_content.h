// Telling SQLite's own files from uploads that merely have their names.
#pragma once

#include <string>

#include "plugins/lib/sqlite/sqlite_files.h"

namespace rehome {

// Of a name that ends in one of the suffixes, relative to a directory's descriptor: whether it is a regular
// file that begins as SQLite's would. One that has vanished or cannot be read is taken for SQLite's.
bool has_sidecar_content(int directory, const std::string& name);
// Whether four bytes are the magic number of the sidecar whose suffix `name` ends in.
bool is_magic_of_sidecar(std::string_view name, std::string_view beginning);

}  // namespace rehome
