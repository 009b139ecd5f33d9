// The hooks' answers about the files that an app uses, for any runtime.
#pragma once

#include "plugins/lib/runtime/queries.h"

namespace rehome::runtime {

// In both, `app` is null when it does not run.
// The first fails as `check_keeps_to_moved_data` does.
Status observe_app(const Call& call, Observer& observer, const Instance& instance, const RunningApp* app);
// If this process does not hear of the app's writes, it watches the descriptors for half a second.
Result<OutsideDatabases> files_used_by(Observer& observer, const Instance& instance, const RunningApp* app);

// An app that opens its databases on demand shows only with its first requests which ones it uses. Until it
// has used one that was moved, this fails if it uses another in their place. After that it costs nothing.
Status check_keeps_to_moved_data(const Call& call, Observer& observer, const Instance& instance,
                                 const RunningApp& app);

// The part of a probe that follows a good health check. It fails if the app uses a database outside its
// directory, or ignores one of the request's. It waits with Code::not_found for one that a client may yet
// make it open.
Status check_databases_of(const Call& call, Observer& observer, const ProbeRequest& request,
                          const RunningApp& app, const Deadline& patience);

}  // namespace rehome::runtime
