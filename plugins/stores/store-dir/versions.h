// Versions and stamps of objects.
//
// A small object's version is its hash. A large one's is its inode, size and mtime, which alone would
// repeat: inodes are reused at once, and the kernel's file times move in ticks. So a writer sets the mtime
// itself, to the microsecond, and signs it with fixed nanoseconds. Where that signature is missing, because
// the file system dropped it or somebody else wrote the file, the content is hashed whatever its size.
#pragma once

#include <optional>
#include <string>

#include "sdk/cpp/plugin/context.h"

namespace rehome::store_dir {

constexpr size_t transfer_size = size_t{256} << 10U;

// After the last write to a new object.
void sign_mtime(const File& file);

// Also gives the bytes to `output`, if that can write.
Result<std::string> read_version(const File& file, const Context& context, const Streams& output = {});

// Nothing when the file's times cannot be relied on; its version then serves.
std::optional<std::string> stamp_of(const struct stat& status);

}  // namespace rehome::store_dir
