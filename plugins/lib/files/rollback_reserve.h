// Disk space that both boxes of a live move set aside, so that a rollback can run on a disk that has filled
// up since. It is a preallocated file on the file system of data_dir, and another on that of the instance.
#pragma once

#include "sdk/cpp/types/box.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Does nothing where the file exists. A move goes on without it, so nothing here fails.
void make_rollback_reserve(const BoxInfo& box, const Instance& instance);
// Frees half of what is left, for when an app that still runs may take whatever is freed.
void halve_rollback_reserve(const BoxInfo& box, const Instance& instance);
Status release_rollback_reserve(const BoxInfo& box, const Instance& instance);

// How many bytes this process may still write to the file system that `path` is or would be on.
Result<int64_t> writable_bytes(const Path& path);
// What a rollback leaves free, for its journals and for the app's start.
constexpr int64_t least_free_bytes = int64_t{256} << 10U;

}  // namespace rehome
