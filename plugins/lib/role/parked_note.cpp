#include "plugins/lib/role/parked_note.h"

#include <set>

#include "plugins/lib/files/file_times.h"
#include "plugins/lib/files/tree_walk.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/patterns.h"

namespace rehome {
namespace {

constexpr const char* note_name = "parked.json";

struct ParkedNote {
  static constexpr int64_t format = 1;
  Digest stamp;           // A hash of the name, size and mtime of each file in the folder.
  std::string exception;  // What did not arrive elsewhere, as a clause for a message.
  REHOME_FIELDS(stamp, exception)
};

// Calls `visit` with the relative path and status of each regular file.
Status for_each_file(const Path& top, const std::function<void(const Path&, const struct stat&)>& visit) {
  return walk_tree(top, [&](const Path& path, std::filesystem::file_type type) -> Result<Descend> {
    if (type == std::filesystem::file_type::directory)
      return is_mount_point(top / path) ? Descend::no : Descend::yes;
    const std::optional<struct stat> found = inspect(top / path).value_or(std::nullopt);
    if (found && S_ISREG(found->st_mode)) visit(path, *found);
    return Descend::no;
  });
}

Result<Digest> stamp_of_folder(const Path& folder) {
  Sha256 stamp;
  TRY(for_each_file(folder, [&](const Path& path, const struct stat& status) {
    if (path == note_name || path == temporary_of(note_name)) return;
    stamp.update(text("{} {}.{} {}:{}\n", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                      path.native().size(), path));
  }));
  return stamp.finish();
}

bool stays_behind(const Path& path, const Patterns& excluded) {
  return is_reserved(path.native()) || excluded.covers(path.native());
}

// Returns whether the file was written or created after the copy was made. Even a reader of a WAL database
// writes to its index and may leave an empty WAL, so those do not count.
bool is_late(const Path& file, const struct stat& status, Time copied_at) {
  if (file.native().ends_with(shm_suffix) || (file.native().ends_with(wal_suffix) && status.st_size == 0))
    return false;
  const Time written = Time::of(status.st_mtim);
  if (written > copied_at && written <= Time::now()) return true;
  // A program can set any modification time, as `cp -p` does, but not the change time or the time of
  // creation. The change time alone proves nothing, because parking may rename the file.
  if (Time::of(status.st_ctim) <= copied_at) return false;
  return written > copied_at || birth_of(file, AT_FDCWD, AT_SYMLINK_NOFOLLOW) > copied_at;
}

Result<std::string> exception_in(const Path& data, const Selection& selection,
                                 std::optional<Time> copied_at) {
  const Patterns excluded(selection.exclude);
  std::string exception;
  TRY(for_each_file(data, [&](const Path& path, const struct stat& status) {
    if (!exception.empty()) return;
    if (stays_behind(path, excluded)) {
      exception = text("{} was excluded, so it never arrived anywhere else", escape_controls(path.native()));
    } else if (copied_at && is_late(data / path, status, *copied_at)) {
      exception = text("{} has changed since it was sent", escape_controls(path.native()));
    }
  }));
  return exception;
}

Status write_note(const Path& folder, const Path& data, const Selection& selection,
                  std::optional<Time> copied_at) {
  if (!TRY(is_present(folder))) return {};
  // The stamp is taken first, so a concurrent write either shows as an exception or invalidates the stamp.
  ParkedNote note{TRY(stamp_of_folder(folder))};
  if (data.parent_path() == folder) note.exception = TRY(exception_in(data, selection, copied_at));
  return save_document(folder / note_name, note);
}

void note_or_log(Context& context, const Instance& instance, const Path& folder, const Path& data,
                 std::optional<Time> copied_at) {
  if (const Status written = write_note(folder, data, instance.app.selection, copied_at); !written)
    context.log(Level::warning,
                text("{}: `rehome prune` will keep {}: {}", instance.host, folder, written.error()));
}

}  // namespace

void mark_prunable(Context& context, const Parking& parking, const Instance& instance,
                   std::optional<Time> copied_at) {
  const Path data = parking.place_of(instance.dir);
  for (const Path& folder :
       std::set{data.parent_path(), parking.place_of(instance.marker_file).parent_path()})
    note_or_log(context, instance, folder, data, copied_at);
}

void mark_folder_prunable(Context& context, const Instance& instance, const Path& data, Time copied_at) {
  note_or_log(context, instance, data.parent_path(), data, copied_at);
}

Result<bool> has_late_write(const Path& data, const Selection& selection, Time copied_at) {
  const Patterns excluded(selection.exclude);
  bool late = false;
  TRY(for_each_file(data, [&](const Path& path, const struct stat& status) {
    late = late || (is_late(data / path, status, copied_at) && !stays_behind(path, excluded));
  }));
  return late;
}

Result<std::string> why_irreplaceable(const Path& folder) {
  const Result<std::optional<ParkedNote>> note = load_document<ParkedNote>(folder / note_name);
  if (failed_with(note, Code::corrupt) || !TRY(note))
    return "nothing shows that it ever arrived anywhere else";
  if (TRY(stamp_of_folder(folder)) != (*note)->stamp) return "it has changed since it was parked";
  return (*note)->exception;
}

}  // namespace rehome
