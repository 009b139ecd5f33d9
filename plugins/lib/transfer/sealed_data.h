// Compares a directory with the round or seal that describes it, and prepares a stopped directory for being
// read. The sealer's audit, the landing and the rollback use these, as do the standby and export plugins.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/seal.h"

namespace rehome {

// Returns the paths of the round's databases, relative to the instance's directory.
std::vector<Path> database_paths(const Round& round);
// Returns whether two rounds describe the same databases and files.
bool have_same_data(const Round& one, const Round& other);
// Returns whether one of the databases has a rollback journal beside it, or that cannot be found out.
bool any_has_journal(const Path& dir, const std::vector<Path>& databases);
// Pairs each relative path with its location under `dir`.
std::vector<DatabaseFile> databases_in(const Path& dir, const std::vector<Path>& paths);

// Returns a hash of the inodes, sizes and times of the databases and their WALs, which changes whenever one
// of them is written. It is empty if a database is not a regular file. Without `sees_links` it leaves out the
// ctime, and so stays the same when a file is linked, unlinked or renamed.
std::string stamp_of(const std::vector<DatabaseFile>& databases, bool sees_links = true);

// Reads the databases in full, and returns whether they are exactly the round's.
Result<bool> have_digests_of(Context& context, const HostName& host, const Round& round,
                             const std::vector<DatabaseFile>& databases);
// Like `have_digests_of`, for digests that are already known.
bool are_digests_of(const Round& round, const DatabaseFiles& found);
// Returns whether everything in `dir` but the content of its databases matches the round. `cache` is a file
// of hashes that this call updates, so that unchanged files are not read again. `in_pause` is
// TreeDigestRequest::last.
Result<bool> has_files_of(Context& context, const HostName& host, const Round& round, const Path& dir,
                          const Selection& selection, const Path& cache, bool in_pause = false);

// Returns how `dir` differs from the seal, as a clause for a message, or nothing if it matches. `checked` is
// the `stamp_of` the databases when they last matched, and is updated. Together with `cache`, it avoids
// reading unchanged data again.
Result<std::optional<std::string>> difference_from(Context& context, const Seal& seal, const Path& dir,
                                                   const Path& cache, std::string& checked);
// Returns where a source box keeps the `cache` for its own copy.
Path audit_cache(const BoxInfo& box, const Move& move);

// Syncs the file system of a stopped instance. An app may exit with changes that it has not synced, and a
// power loss must not undo them after they have gone into a digest.
Status sync_stopped(const Path& dir);
// Rolls back the hot journals of a stopped instance, and returns its survey as of after that. `known` is
// TreeRequest::known_databases.
Result<Survey> survey_stopped(Context& context, const Path& dir, const Selection& selection,
                              const std::vector<Path>& known = {});

}  // namespace rehome
