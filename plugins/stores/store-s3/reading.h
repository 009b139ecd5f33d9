// Reading objects.
#pragma once

#include "plugins/stores/store-s3/bucket.h"

namespace rehome::s3 {

// Gives the version, which is empty for an absent object. A transfer that is cut goes on where it stopped,
// and `output` never gets bytes of two versions.
Result<std::string> get_object(Context& context, Bucket& bucket, const std::string& key,
                               const Streams& output);

struct Sighting {
  std::string version;  // Empty: absent.
  std::string write;    // The mark of the write that made it, unless it is the known version.
  std::string bytes;    // Of a small object, unless it is the known version.
};

// The header that holds that mark.
constexpr const char* write_header = "x-amz-meta-rehome-write";

// One try at what stands under a key. It costs no transfer while that is the `known` version.
Result<Sighting> look_once(Context& context, Bucket& bucket, const std::string& key,
                           const std::string& known);
Result<Sighting> look(Context& context, Bucket& bucket, const std::string& key, const std::string& known);

}  // namespace rehome::s3
