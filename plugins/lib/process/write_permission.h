// Checks whether an app's processes have permission to write its databases. The source records the answer,
// and the target's probe compares with it. The check uses credentials, modes and ACLs and opens no file, so
// it also works for another user's processes and during a pause.
#pragma once

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome {

// Returns the distinct credentials that `processes` run with. `dir` is the instance's directory.
Result<std::vector<AppIdentity>> identities_of(const std::vector<Process>& processes, const Path& dir);

// Returns which kind of identity can write `database`, preferring an unprivileged one. A writer must also be
// able to create the journal or the WAL beside it. The directories above `dir` are ignored, because a
// container or a sandbox reaches `dir` through a mount. Returns nothing if the database is absent or there
// are no identities.
std::optional<Writer> writer_of(const std::vector<AppIdentity>& identities, const Path& dir,
                                const Path& database);

// Fails with Code::invalid, naming the database and the user, if the app cannot write a database that it
// could write on the source.
Status check_can_write(const Instance& instance, const std::vector<Process>& processes,
                       const std::vector<UsedDatabase>& databases);

}  // namespace rehome
