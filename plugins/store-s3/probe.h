// Finding out what a server really does with conditions.
#pragma once

#include "plugins/store-s3/writing.h"

namespace rehome::s3 {

struct Conduct {
  std::vector<std::string> broken_conditions;
  Dialect dialect;
  bool keeps_versions = false;
};

// About ten requests, on a key of its own that it removes.
Result<Conduct> probe_conduct(Context& context, Bucket& bucket);

}  // namespace rehome::s3
