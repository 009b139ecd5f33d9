// Listing objects.
#pragma once

#include "plugins/stores/store-s3/bucket.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::s3 {

// All pages, sorted here, since not every server sorts. What is not a key of rehome's is left out.
Result<Listing> list_objects(Context& context, Bucket& bucket, const std::string& prefix);

}  // namespace rehome::s3
