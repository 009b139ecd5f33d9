// The source role: stops the instance and proves it; then parks it, or serves it again.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::source {

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request);

}  // namespace rehome::source
