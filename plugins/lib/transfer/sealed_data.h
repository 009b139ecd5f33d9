// Comparing a directory with the round that describes it.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/seal.h"

namespace rehome {

std::vector<Path> database_paths(const Round& round);
bool have_same_data(const Round& one, const Round& other);
bool any_has_journal(const Path& dir, const std::vector<Path>& databases);
std::vector<DatabaseFile> databases_in(const Path& dir, const std::vector<Path>& paths);

// Changes whenever one of the databases or its WAL does. Empty when a database is not a regular file.
// Unless it `sees_links`, it stays as it is when a file gains or loses a name.
std::string stamp_of(const std::vector<DatabaseFile>& databases, bool sees_links = true);

// Whether these are exactly the round's databases, by a full read.
Result<bool> have_digests_of(Context& context, const HostName& host, const Round& round,
                             const std::vector<DatabaseFile>& databases);
// The same, by digests that are known.
bool are_digests_of(const Round& round, const DatabaseFiles& found);
// Whether all else in `dir` is the round's. What `cache` knows to be unchanged is not read again.
Result<bool> has_files_of(Context& context, const HostName& host, const Round& round, const Path& dir,
                          const Selection& selection, const Path& cache, bool in_pause = false);

// What in `dir` is not as the seal describes it, or nothing. `checked` is the databases' stamp when they last
// had the sealed digests, and is kept up to date; with that and `cache`, what is unchanged is not read again.
Result<std::optional<std::string>> difference_from(Context& context, const Seal& seal, const Path& dir,
                                                   const Path& cache, std::string& checked);
// Where a source keeps that cache.
Path audit_cache(const BoxInfo& box, const Move& move);

// An app may end with changes that it has not synced. A power loss must not undo them once they are counted.
Status sync_stopped(const Path& dir);
// Of a stopped instance, once hot journals are rolled back. `known` is TreeRequest::known_databases.
Result<Survey> survey_stopped(Context& context, const Path& dir, const Selection& selection,
                              const std::vector<Path>& known = {});

}  // namespace rehome
