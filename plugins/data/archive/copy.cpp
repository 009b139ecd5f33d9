// archive.copy. The copy is built under a temporary name and then renamed, so it is either absent or
// complete.
#include <limits>

#include "plugins/data/archive/assembler.h"
#include "plugins/data/archive/consistent_read.h"
#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/paths.h"
#include "plugins/data/archive/scan.h"
#include "plugins/data/archive/staged_tree.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome::archiving {
namespace {

Status check_paths(const Path& from, const Path& to) {
  if (TRY(is_present(to))) return failure(Code::conflict, "{} exists already; a copy replaces nothing", to);
  std::error_code error;
  const Path real_from = std::filesystem::canonical(from, error);
  if (error) return os_error(error.value(), "cannot open", from.native());
  const Path real_to = std::filesystem::weakly_canonical(to, error);
  if (error) return os_error(error.value(), "cannot inspect", to.native());
  // The copy leaves out the work directory of a mount point, so it may be made in there.
  if (is_below(real_to.relative_path().native(), real_from.relative_path().native()) &&
      !is_within(real_to, real_from / work_dir_name)) {
    return failure(Code::invalid, "{} cannot be copied to {}, which is inside it", from, to);
  }
  return {};
}

// The app's first start on the copy would drop the commits in a WAL that the checksum VFS wrote. A database
// with a journal is left to the app: rolling that back could delete a super-journal of the original.
Status repair_wals(Call& call, const Path& draft) {
  DatabaseFiles found_wals;
  TRY(walk(call, {draft}, [&](const WalkEntry& found) -> Status {
    if (found.type != EntryType::file || !found.path.ends_with(wal_suffix)) return {};
    const std::string path = database_beside(found.path, false).value();
    const WalkEntry database{.path = path,
                             .location = {found.location.directory, std::string(name_part(path))}};
    const std::optional<OpenFile> opened = TRY(open_found(draft, database));
    if (opened && TRY(DatabaseHead::read(opened->file)).has_page_checksums && !any_has_journal(draft, {path}))
      found_wals.databases.push_back({path, draft / path});
    return {};
  }));
  return found_wals.databases.empty() ? Status() : call.call_if_wired(hooks::replica_checkpoint, found_wals);
}

Result<Warnings> build_copy(Call& call, const CopyRequest& request, const Path& draft) {
  constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();
  const WalkScope scope{request.from};
  TreeLimits limits(request.from, {.max_entries = unlimited, .max_bytes = unlimited});
  FileListWriter file_list =
      TRY(FileListWriter::create(file_list_path(draft.parent_path(), draft.filename().native())));
  StagedTree tree = TRY(StagedTree::open(draft));
  TreeBuilder builder(tree, call.box().reserve_bytes);
  const Digest metadata_hash = TRY(hash_metadata(call, scope));
  ScanResult scanned = TRY(scan(
      call,
      {.scope = scope, .stopped = true, .limits = &limits, .file_list = &file_list, .changes = &builder}));
  TRY(builder.finish());
  TRY(confirm_unchanged(call, scope, metadata_hash, file_list));
  TRY(repair_wals(call, draft));
  TRY(TRY(TreeAssembler::plan(call, draft, file_list.file().path(), {},
                              TRY(OwnerMapper::for_user(request.user))))
          .run());
  TRY(call.fault_point("archive.copied"));
  return Warnings{std::move(scanned.notes)};
}

}  // namespace

Result<Warnings> copy(Call& call, const CopyRequest& request) {
  const Path to =
      std::filesystem::absolute(request.to.has_filename() ? request.to : request.to.parent_path());
  TRY(check_paths(request.from, to));
  TRY(make_directories(to.parent_path(), passable_directory));
  const Path draft = temporary_of(to);
  TRY(remove_durably(draft));
  Result<Warnings> warnings = build_copy(call, request, draft);
  const Status placed = warnings ? rename_durably(draft, to) : Failure(warnings.error());
  if (placed) return warnings;
  const Status removed = remove_durably(draft);
  if (!removed) call.log(Level::warning, removed.error().str());
  return Failure(placed.error());
}

}  // namespace rehome::archiving
