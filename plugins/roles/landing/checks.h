// The target's checks that need no copy and no stop. A dry run and a move run the same ones.
#pragma once

#include "plugins/lib/role/checks.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome::landing {

// The hook landing.check.
Result<CheckAnswer> check(Call& call, const CheckRequest& request);

struct PreStopResult {
  std::vector<Item> unmet;
  bool checked = false;  // As in Findings.
};

// For a move whose app still serves on the source. The row must have been made.
Result<PreStopResult> check_before_stop(Call& call, const RoleRequest& request);

}  // namespace rehome::landing
