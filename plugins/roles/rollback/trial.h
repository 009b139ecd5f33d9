// Finds out whether the source's app can use the returned data, by starting it.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::rollback {

struct TrialResult {
  std::string failure;     // Why the app did not become healthy. Empty if it did.
  bool unreached = false;  // It failed, and it is certain that no client has reached it.
};

// The record must say that the source has recovered. An error is no verdict on the data. `is_first` says that
// the app has not yet been started on this data. With `may_give_up`, an app that fails is stopped, which
// `unreached` needs; otherwise it is left as it is.
Result<TrialResult> try_app(Call& call, const RoleRequest& request, bool is_first, bool may_give_up);

}  // namespace rehome::rollback
