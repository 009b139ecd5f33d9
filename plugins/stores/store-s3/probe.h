// Tests what an S3 server really does with conditional writes, since some ignore them silently. Store uses
// it.
#pragma once

#include "plugins/stores/store-s3/objects.h"

namespace rehome::s3 {

// The findings of a probe.
struct ServerTraits {
  std::vector<std::string> broken_conditions;  // One sentence for each condition that does not work.
  Quirks dialect;
  bool keeps_versions = false;
  bool limits_writes = false;  // See key_write_interval.
  bool has_tried_conditions = true;
};

// What the store is probed for. Bulk data needs no conditions, so its probe skips them if a write limit would
// make testing them slow.
enum class Purpose { swaps, bulk_data };

// Makes about ten requests, on a new key that it then removes.
Result<ServerTraits> probe_server(Context& context, Bucket& bucket, Purpose purpose);
// Caches the findings in the bucket, if it limits writes. A probe takes seconds there, and every command
// would otherwise wait for one. Failures are ignored.
void save_traits(Context& context, Bucket& bucket, const ServerTraits& traits);
// Returns the cached findings if they are less than a day old. Otherwise it probes, and calls save_traits.
Result<ServerTraits> load_or_probe_traits(Context& context, Bucket& bucket);

// Returns a warning that a versioned bucket keeps what rehome replaces and removes, or nothing if a lifecycle
// rule is seen to expire those versions. rehome never deletes a version, since whoever turned versioning on
// wants a way back.
std::optional<std::string> note_on_old_versions(Context& context, Bucket& bucket);

}  // namespace rehome::s3
