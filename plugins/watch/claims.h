// How watchers agree on which of them pages.
#pragma once

#include "plugins/watch/rules.h"

namespace rehome::watch {

// Claims what nobody has, and what a silent box has, since that may never have delivered it. Gives the alerts
// of all the findings that this box has a claim to: a crash between the claim and the page loses nothing.
Result<std::vector<InstanceAlert>> claim(Call& call, const std::vector<Finding>& findings,
                                         const Silences& silences);

}  // namespace rehome::watch
