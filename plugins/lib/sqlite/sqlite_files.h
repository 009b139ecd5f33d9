// How SQLite's files begin, and what they are called.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace rehome {

constexpr std::string_view sqlite_header{"SQLite format 3\0", 16};
// Connections lock the 512 bytes from here on in a database file.
constexpr int64_t first_lock_byte = 0x40000000;

constexpr std::string_view wal_suffix = "-wal";
constexpr std::string_view journal_suffix = "-journal";
constexpr std::string_view shm_suffix = "-shm";
constexpr std::array<std::string_view, 3> sidecar_suffixes{wal_suffix, journal_suffix, shm_suffix};

}  // namespace rehome
