// The files that SQLite and Litestream keep beside a database.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plugins/lib/sqlite/sidecar_content.h"

namespace rehome::archiving {

// The path of the database whose sidecar this would be, going by its name.
std::optional<std::string> database_beside(std::string_view path, bool is_directory);

}  // namespace rehome::archiving
