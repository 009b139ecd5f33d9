// The runtime hooks of the plugins that leave an app to a service manager, runtime-command and
// runtime-systemd. Their state must be a ServiceManager. lifecycle.h has the handlers that start and stop a
// service.
#pragma once

#include "plugins/lib/service/service_manager.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::runtime {

// Provides all but runtime.check.
void provide_service_hooks(Provider& provider);
// Implements runtime.check.
Result<RuntimeWarnings> check_service(Call& call, const InstanceRequest& request);

}  // namespace rehome::runtime
