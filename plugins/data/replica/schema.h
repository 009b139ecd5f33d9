// A digest of what a database's migrations change: its tables, indexes, views, triggers and user_version.
#pragma once

#include "plugins/data/replica/image.h"
#include "sdk/cpp/base/digest.h"

namespace rehome::replica {

// Nothing when SQLite cannot read them. It sees the image alone, so it touches no file and takes no lock.
std::optional<Digest> schema_digest(const Image& image);

}  // namespace rehome::replica
