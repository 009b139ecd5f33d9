// Changing objects.
#pragma once

#include "plugins/stores/store-s3/bucket.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::s3 {

// How a server departs from S3 in ways that can be made up for.
struct Dialect {
  bool wants_bare_etags = false;  // It takes an If-Match in quotes for another ETag.
  bool creates_on_match = false;  // It lets an If-Match on a missing key pass.
  REHOME_FIELDS(wants_bare_etags, creates_on_match)
};

// Gives the new version. Code::conflict is certain: this call changed nothing, and never will. Where a try
// may have landed and something else stands now, the outcome is unknown. Code::forbidden when the server
// says that it does not know the condition.
Result<std::string> put_object(Context& context, Bucket& bucket, const PutRequest& put,
                               const Payload& payload, const Dialect& dialect);

// Says whether the bucket has kept the object as an old version.
Result<bool> remove_object(Context& context, Bucket& bucket, const std::string& key);

}  // namespace rehome::s3
