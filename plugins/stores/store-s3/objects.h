// Reading objects.
#pragma once

#include "plugins/stores/store-s3/bucket.h"
#include "sdk/cpp/hooks/store.h"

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

// All pages, sorted here, since not every server sorts. What is not a key of rehome's is left out.
Result<Listing> list_objects(Context& context, Bucket& bucket, const std::string& prefix);

}  // namespace rehome::s3
