// Finding out what a server really does with conditions.
#pragma once

#include "plugins/stores/store-s3/bucket.h"
#include "plugins/stores/store-s3/objects.h"

namespace rehome::s3 {

struct Conduct {
  std::vector<std::string> broken_conditions;
  Dialect dialect;
  bool keeps_versions = false;
  bool limits_writes = false;  // As write_limit.h says.
  bool has_tried_conditions = true;
};

// Bulk data needs no conditions, so its probe leaves them untried if a limit on writes would make that slow.
enum class Purpose { swaps, bulk_data };

// About ten requests, on a key of its own that it removes.
Result<Conduct> probe_conduct(Context& context, Bucket& bucket, Purpose purpose);
// Where writes are limited, a probe takes seconds, and every command would have to wait for one. So this
// leaves the findings in such a bucket.
void save_conduct(Context& context, Bucket& bucket, const Conduct& conduct);
// Those findings, if they are recent; or else a new probe's, which it saves.
Result<Conduct> recall_or_probe_conduct(Context& context, Bucket& bucket);

// Nothing when a lifecycle rule is seen to expire the store's old versions.
std::optional<std::string> note_on_old_versions(Context& context, Bucket& bucket);

}  // namespace rehome::s3
