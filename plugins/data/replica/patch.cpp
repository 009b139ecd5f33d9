// replica.patch: writes a round that a rollback returns into the source's own databases.
#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/image.h"
#include "plugins/data/replica/page_segment.h"
#include "plugins/lib/files/directory_editor.h"
#include "plugins/lib/transfer/progress.h"

namespace rehome::replica {
namespace {

// Writes the WAL's commits into the database file. This must come first, because a round is a difference
// between images.
Status fold_wal(const Context& context, DirectoryEditor& editor, const Path& dir, const Path& path) {
  const std::optional<Image> image = TRY(Image::open(context, TRY(DatabaseLocation::find(dir, path))));
  if (!image) return failure(Code::corrupt, "this box's own copy lacks the database {}", path);
  std::string bytes;
  for (const Extent extent : image->logged_blocks().extents(image->size())) {
    bytes.resize(static_cast<size_t>(extent.size));
    TRY(image->read(extent.offset, bytes));
    TRY(editor.write(path, extent.offset, bytes));
  }
  TRY(editor.flush());
  return editor.resize(path, image->size());
}

}  // namespace

Status patch_databases(Context& context, const Key& key, const PatchRequest& request) {
  std::map<std::string_view, Digest> had;
  for (const Database& database : request.base.databases) had[database.path.native()] = database.digest;
  // The value is null for an unchanged database, which is not touched.
  std::map<std::string_view, const Database*> listed;
  DirectoryEditor editor = TRY(DirectoryEditor::open(context, request.dir, request.replaced));
  for (const Database& database : request.round.databases) {
    const auto before = had.find(database.path.native());
    const bool has_changed = before == had.end() || before->second != database.digest;
    listed[database.path.native()] = has_changed ? &database : nullptr;
    if (has_changed && before != had.end()) TRY(fold_wal(context, editor, request.dir, database.path));
  }
  // A WAL is parked only once the file has its commits.
  TRY(editor.flush());
  for (const auto& [path, database] : listed) {
    if (database != nullptr) TRY(editor.vacate_sidecars(database->path));
  }

  ProgressMeter progress(context, request.host);
  const auto write_run = [&](const PageRun& run) -> Status {
    const auto found = listed.find(run.path);
    if (found == listed.end())
      return failure(Code::corrupt, "a page segment holds a database that its round does not list");
    progress.advance(std::ssize(run.bytes));
    const Database* database = found->second;
    if (database == nullptr) return {};
    if (run.offset < 0 || run.offset > database->size - std::ssize(run.bytes))
      return failure(Code::corrupt, "a page segment reaches beyond the end of {}", database->path);
    return editor.write(database->path, run.offset, run.bytes);
  };
  TRY(receive_segments(context, key, request.store, request.round.database_segments,
                       [&](std::string_view segment) { return for_each_run(segment, write_run); }));
  TRY(editor.flush());
  for (const auto& [path, database] : listed) {
    if (database != nullptr) TRY(editor.resize(database->path, database->size));
  }
  return editor.finish();
}

}  // namespace rehome::replica
