// Walking a directory that an app owns, and may be changing. It goes by descriptor, so that no symlink but
// the top directory's own is ever followed.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plugins/data/archive/paths.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::archiving {

struct WalkScope {
  Path top;
  std::vector<std::string> exclude;
  std::set<std::string> databases;  // Their sidecars are passed over.

  bool operator==(const WalkScope&) const = default;
};

enum class EntryType { directory, file, symlink, database, excluded, socket_or_fifo, device, too_long };

struct WalkEntry {
  EntryType type = EntryType::file;
  std::string path;
  NameInDir location;
  struct stat status {};            // Zeros for what is excluded.
  bool has_reliable_times = false;  // Its file system is one that `keeps_true_times`.

  bool stays_behind() const { return type == EntryType::excluded || type == EntryType::socket_or_fifo; }
  bool is_refused() const { return type == EntryType::device || type == EntryType::too_long; }
};

// Says whether a name in a directory, with all that is below it, is to be left out unseen.
using SkipFilter = std::function<Result<bool>(const WalkEntry& directory, std::string_view name)>;

// Visits the top, and then all below it in the order of `comes_before`. What vanishes is left out.
Status walk(const Context& context, const WalkScope& scope,
            const std::function<Status(const WalkEntry&)>& visit, const SkipFilter& skips = {});

struct OpenFile {
  File file;
  struct stat status;
};

// Nothing when there is no regular file in its place any more.
Result<std::optional<OpenFile>> open_found(const Path& top, const WalkEntry& found);

// Whether an errno means that a name was removed, or given to something of another type.
bool means_vanished(int number);
Failure changed_while_read(const Path& top, std::string_view path);
Failure cannot_read(int number, const Path& top, std::string_view path);

}  // namespace rehome::archiving
