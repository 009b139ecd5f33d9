// Computes the versions of a directory store's objects, which conditional writes compare, and the stamps that
// listings show.
//
// A small object's version is its hash. A large object's is its inode, size and mtime. Those alone could
// repeat, because inodes are reused at once and the kernel's file times advance in ticks. So a writer sets
// the mtime itself, to the microsecond, and signs it with a fixed number of nanoseconds. If that signature is
// missing, because the file system dropped it or another program wrote the file, the content is hashed
// whatever its size.
#pragma once

#include <optional>
#include <string>

#include "sdk/cpp/plugin/context.h"

namespace rehome::store_dir {

// The size of the buffers through which objects are copied.
constexpr size_t transfer_size = size_t{256} << 10U;

// Sets and signs the mtime. Call it after the last write to a new object.
void sign_mtime(const File& file);

// Returns the object's version. If `output` can write, it also receives the bytes.
Result<std::string> read_version(const File& file, const Context& context, const Streams& output = {});

// Returns a stamp without reading the file, or nothing if its mtime is not signed. The version then serves as
// the stamp.
std::optional<std::string> stamp_of(const struct stat& status);

}  // namespace rehome::store_dir
