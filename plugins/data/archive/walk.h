// Walks a directory that an app owns and may be changing. Every survey and scan reads the tree this way. The
// walk uses directory descriptors, so it follows no symlink unless the top directory itself is one.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plugins/data/archive/paths.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::archiving {

// What to walk.
struct WalkScope {
  Path top;
  std::vector<std::string> exclude;  // The app's `exclude` patterns.
  std::set<std::string> databases;   // Relative paths. The walk skips their sidecars.

  bool operator==(const WalkScope&) const = default;
};

enum class EntryType { directory, file, symlink, database, excluded, socket_or_fifo, device, too_long };

// One path that a walk found. `location` is valid only during the visit.
struct WalkEntry {
  EntryType type = EntryType::file;
  std::string path;
  NameInDir location;
  struct stat status {};            // All zeros for an excluded path.
  bool has_reliable_times = false;  // See has_reliable_timestamps() in settled.h.

  bool stays_behind() const { return type == EntryType::excluded || type == EntryType::socket_or_fifo; }
  bool is_refused() const { return type == EntryType::device || type == EntryType::too_long; }
};

// Returns true if the walk is to skip a name in `directory`, with everything below it, without examining it.
using SkipFilter = std::function<Result<bool>(const WalkEntry& directory, std::string_view name)>;

// Visits the top and then everything below it, in the order of comes_before(), on the calling thread. Paths
// that vanish meanwhile are left out. It stops at the first error, including when the context has no time
// left.
Status walk(const Context& context, const WalkScope& scope,
            const std::function<Status(const WalkEntry&)>& visit, const SkipFilter& skips = {});

struct OpenFile {
  File file;
  struct stat status;
};

// Opens the entry for reading. Returns nothing if it has vanished or is no longer a regular file.
Result<std::optional<OpenFile>> open_found(const Path& top, const WalkEntry& found);

// Returns true if an errno means that a name was removed, or replaced with something of another type.
bool means_vanished(int number);
// These return the errors for a path that changed during a read, and for one that could not be read.
Failure changed_while_read(const Path& top, std::string_view path);
Failure cannot_read(int number, const Path& top, std::string_view path);

}  // namespace rehome::archiving
