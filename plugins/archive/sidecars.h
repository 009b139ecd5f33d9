// The files that SQLite and Litestream keep beside a database.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace rehome::archiving {

constexpr std::array<std::string_view, 3> sidecar_suffixes{"-wal", "-journal", "-shm"};

// The path of the database whose sidecar this would be, going by its name.
std::optional<std::string> database_beside(std::string_view path, bool is_directory);

}  // namespace rehome::archiving
