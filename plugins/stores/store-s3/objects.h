// Reads, writes, removes and lists the objects of a bucket. Store and the probe use these functions. Each
// retries as Retries describes, unless its comment says otherwise, and any thread may call it.
#pragma once

#include "plugins/stores/store-s3/bucket.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::s3 {

// Writes the object to `output` and returns its version, which is empty if the object is absent. A download
// that is cut short resumes where it stopped, and `output` never gets bytes of two versions.
Result<std::string> get_object(Context& context, Bucket& bucket, const std::string& key,
                               const Streams& output);

// Every write stores a random mark in this header, by which a retry recognises its own earlier attempt.
constexpr const char* write_header = "x-amz-meta-rehome-write";

// What is stored under a key. If the caller already knew the version, only `version` is set.
struct ObjectState {
  std::string version;  // Empty if the object is absent.
  std::string write;    // The mark of the write that made this version.
  std::string bytes;    // Empty if the object is larger than 256 KiB.
};

// Reads the state of a key. No body is transferred if the object still has the `known` version.
Result<ObjectState> read_state(Context& context, Bucket& bucket, const std::string& key,
                               const std::string& known);
// Like read_state, without retries.
Result<ObjectState> read_state_once(Context& context, Bucket& bucket, const std::string& key,
                                    const std::string& known);

// A server's departures from S3 that put_object can make up for.
struct Quirks {
  bool wants_bare_etags = false;  // It does not recognise an ETag in quotes in If-Match.
  bool creates_on_match = false;  // It accepts If-Match for a missing key.
  REHOME_FIELDS(wants_bare_etags, creates_on_match)
};

// Returns the new version. Code::conflict is certain: this call changed nothing, and never will. If an
// attempt may have been applied and the key now holds another write, the outcome is unknown. Fails with
// Code::forbidden if the server says that it does not know the condition.
Result<std::string> put_object(Context& context, Bucket& bucket, const PutRequest& put,
                               const Payload& payload, const Quirks& dialect);

// Returns whether the bucket has kept the object as an old version.
Result<bool> remove_object(Context& context, Bucket& bucket, const std::string& key);

// Reads all pages of the listing, and sorts it, since not every server does. Names that are not valid keys of
// rehome's are left out.
Result<Listing> list_objects(Context& context, Bucket& bucket, const std::string& prefix);

}  // namespace rehome::s3
