// The handlers of runtime.logs and runtime.exec for a service.
#pragma once

#include "sdk/cpp/hooks/access.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::runtime {

// Returns the `logs` command, or else journalctl for a systemd unit. Fails if there is neither.
Result<LogSource> service_logs(Call& call, const LogRequest& request);

// The command goes through the `exec` command if there is one. Otherwise it gets what the service's main
// process has or, while the service is down, what its systemd unit or the app's config gives it.
Result<ExecProgram> exec_in_service(Call& call, const ExecRequest& request);

}  // namespace rehome::runtime
