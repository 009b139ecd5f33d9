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

struct Scope {
  Path top;
  std::vector<std::string> exclude;
  std::set<std::string> databases;  // Their sidecars are passed over.

  bool operator==(const Scope&) const = default;
};

enum class Sort { directory, file, symlink, database, excluded, socket_or_fifo, device, too_long };

struct Found {
  Sort sort = Sort::file;
  std::string path;
  Place place;
  struct stat status {};        // Zeros for what is excluded.
  bool has_true_times = false;  // Its file system is one that `keeps_true_times`.

  bool stays_behind() const { return sort == Sort::excluded || sort == Sort::socket_or_fifo; }
  bool is_refused() const { return sort == Sort::device || sort == Sort::too_long; }
};

// Says whether a name in a directory, with all that is below it, is to be left out unseen.
using PassOver = std::function<Result<bool>(const Found& directory, std::string_view name)>;

// Visits the top, and then all below it in the order of `comes_before`. What vanishes is left out.
Status walk(const Context& context, const Scope& scope, const std::function<Status(const Found&)>& visit,
            const PassOver& passes_over = {});

struct OpenFile {
  File file;
  struct stat status;
};

// Nothing when there is no regular file in its place any more.
Result<std::optional<OpenFile>> open_found(const Path& top, const Found& found);

// Whether an errno means that a name was removed, or given to something of another type.
bool means_vanished(int number);
Failure changed_while_read(const Path& top, std::string_view path);
Failure cannot_read(int number, const Path& top, std::string_view path);

}  // namespace rehome::archiving
