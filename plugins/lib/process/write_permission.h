// Whether an app's processes have the permission to write a database. It goes by their credentials and the
// files' modes and ACLs, and opens no file, so it also works for another user's processes and in a pause.
#pragma once

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome {

// Each identity once. `dir` is the instance's directory.
Result<std::vector<AppIdentity>> identities_of(const std::vector<Process>& processes, const Path& dir);

// A writer also needs to create the journal or the WAL beside the database. The directories above `dir` do
// not count, as a container or a sandbox reaches it by a mount. Nothing if the database or the app is not
// there.
std::optional<Writer> writer_of(const std::vector<AppIdentity>& identities, const Path& dir,
                                const Path& database);

// Fails, naming the database and the user, if the app has lost a permission that it had on the source.
Status check_can_write(const Instance& instance, const std::vector<Process>& processes,
                       const std::vector<UsedDatabase>& databases);

}  // namespace rehome
