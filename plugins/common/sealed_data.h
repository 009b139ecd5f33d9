// Comparing a directory with the round that describes it.
#pragma once

#include "sdk/model/context.h"
#include "sdk/model/hooks/data.h"

namespace rehome {

std::vector<Path> database_paths(const Round& round);
std::vector<DatabaseFile> databases_in(const Path& dir, const std::vector<Path>& paths);

// Changes whenever one of the databases or its WAL does. Empty when a database is not a regular file.
std::string stamp_of(const std::vector<DatabaseFile>& databases);

// Whether these are exactly the round's databases, by a full read.
Result<bool> have_digests_of(Context& context, const HostName& host, const Round& round,
                             const std::vector<DatabaseFile>& databases);
// Whether all else in `dir` is the round's. What `cache` knows to be unchanged is not read again.
Result<bool> has_files_of(Context& context, const HostName& host, const Round& round, const Path& dir,
                          const Selection& selection, const Path& cache);

}  // namespace rehome
