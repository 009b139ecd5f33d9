// What the roles make of the answer of replica.verify.
#pragma once

#include "sdk/cpp/hooks/data.h"

namespace rehome {

// `earlier` with a clause for each finding that it lacks, for the status view. The length is bounded.
std::string with_findings(std::string earlier, const Verified& found);

// Whether all of the damage that a database has `now` may be what it had `before`.
bool explains(const Damage& before, const Damage& now);

}  // namespace rehome
