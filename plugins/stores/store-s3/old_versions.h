// What a versioned bucket keeps of the objects that rehome replaces and removes. Whoever turned versioning on
// wants a way back, so rehome destroys no version, and says what lingers.
#pragma once

#include "plugins/stores/store-s3/bucket.h"

namespace rehome::s3 {

// Nothing when a lifecycle rule is seen to expire the store's old versions.
std::optional<std::string> note_on_old_versions(Context& context, Bucket& bucket);

}  // namespace rehome::s3
