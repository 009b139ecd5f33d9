// How watchers agree on which of them pages.
#pragma once

#include "plugins/roles/watch/rules.h"

namespace rehome::watch {

// Claims what nobody has, what a silent box has, and what no claimant's pagers have taken, which `untaken`
// says of this box's. Gives the alerts of all the findings that this box has claimed, now or before: a crash
// between the claim and the page loses nothing.
Result<std::vector<InstanceAlert>> claim(Call& call, const std::vector<Finding>& findings,
                                         const Silences& silences, const std::vector<InstanceAlert>& untaken);

}  // namespace rehome::watch
