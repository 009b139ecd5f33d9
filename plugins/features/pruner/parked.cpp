#include <unistd.h>

#include <set>

#include "plugins/features/pruner/leftovers.h"
#include "plugins/lib/process/hidden_writers.h"
#include "plugins/lib/process/open_files.h"
#include "plugins/lib/role/parked_note.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/rows.h"
#include "sdk/internal/box/start_check.h"

namespace rehome::pruning {
namespace {

// Returns true for a real directory that this user owns. An app may be able to write to the folder above a
// .rehome folder, and a symlink there must not redirect a deletion.
Result<bool> is_own_folder(const Path& path) {
  struct stat found {};
  if (::lstat(path.c_str(), &found) == 0) return S_ISDIR(found.st_mode) && found.st_uid == ::geteuid();
  if (errno == ENOENT || errno == ENOTDIR) return false;
  return os_error(errno, "cannot inspect", path.native());
}

// Returns every folder in which this box may have parked data: data_dir, and the .rehome folders in or beside
// instances' directories. Hosts that have left the box are found by their run directories, which stay behind.
Result<std::set<Path>> work_dirs_of(Call& call, const Disk& disk, const std::vector<App>& apps) {
  std::set<Path> dirs;
  TRY(for_each_row(call, [&](const Row& row) {
    if (!row.dir.empty()) dirs.insert(row.dir);
  }));
  for (const Path& folder : {disk.root() / "run", disk.root() / "parked"}) {
    for (const std::string& name : TRY(list_directory(folder))) {
      const Result<HostName> host = HostName::parse(name);
      if (!host) continue;
      dirs.insert(disk.locate(*host, App()).dir);
      for (const App& app : apps) dirs.insert(disk.locate(*host, app).dir);
    }
  }
  std::set<Path> work_dirs{disk.root()};
  for (const Path& dir : dirs) {
    for (const Path& work_dir : {dir / work_dir_name, dir.parent_path() / work_dir_name}) {
      if (TRY(is_own_folder(work_dir))) work_dirs.insert(work_dir);
    }
  }
  return work_dirs;
}

// Returns each host's parked folders. One folder holds what one operation parked.
Result<std::map<HostName, std::vector<Path>>> parked_folders(const std::set<Path>& work_dirs) {
  std::map<HostName, std::vector<Path>> folders;
  for (const Path& work_dir : work_dirs) {
    if (!TRY(is_own_folder(work_dir / "parked"))) continue;
    for (const std::string& name : TRY(list_directory(work_dir / "parked"))) {
      const Result<HostName> host = HostName::parse(name);
      const Path above = work_dir / "parked" / name;
      if (!host || !TRY(is_own_folder(above))) continue;
      for (const std::string& label : TRY(list_directory(above))) {
        if (TRY(is_own_folder(above / label))) folders[*host].push_back(above / label);
      }
    }
  }
  return folders;
}

struct Contents {
  int64_t bytes = 0;  // The disk space used, as far as this user can see.
  bool has_mount = false;
};

// A volume that was mounted inside a directory is parked with it, and may be in use elsewhere.
Contents contents_of(const Path& folder) {
  namespace fs = std::filesystem;
  constexpr int64_t block = 512;
  Contents contents;
  std::error_code error;
  for (fs::recursive_directory_iterator each(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && each != end; each.increment(error)) {
    if (is_mount_point(each->path())) {
      contents.has_mount = true;
      each.disable_recursion_pending();
    } else if (const auto found = inspect(each->path()).value_or(std::nullopt)) {
      contents.bytes += found->st_blocks * block;
    }
  }
  return contents;
}

Result<std::string> why_kept(Call& call, const Disk& disk, const HostName& host) {
  const HostRecord host_record = TRY(read_host_record(call, host));
  if (!host_record.why_all_is_kept.empty()) return host_record.why_all_is_kept;
  for (const RoleHook* role : hooks::moving_roles) {
    for (const std::string& operation : TRY(disk.operations_of(host, role->name))) {
      if (is_move_id(operation)) return "this box has yet to clear up after a move";
    }
  }
  const std::optional<Record>& record = host_record.record;
  if (record->wish == Wish::deleted) return "";
  if (record->holder != call.box().name) return why_kept_for_holder(call, *record);
  Instance instance = disk.locate(host, App());
  if (const std::optional<Row> row = TRY(call.call(hooks::registry_row, {host})).row) instance.dir = row->dir;
  return matching_marker(instance, record->incarnation, record->generation)
             ? ""
             : "the instance has no data in place here";
}

// Returns the files that are open in any process which this user can inspect.
Result<std::set<std::string>> open_paths() {
  std::set<std::string> paths;
  for (const Process& process : TRY(list_processes())) {
    for (Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>()))
      paths.insert(std::move(each.target));
  }
  return paths;
}

// Returns why deleting the folder could lose data, or an empty string if it could not.
Result<std::string> why_not_expendable(const Path& folder, const std::set<std::string>& open) {
  std::error_code unresolved;
  const std::string prefix = std::filesystem::weakly_canonical(folder, unresolved) / "";
  const auto visible = open.lower_bound(prefix);
  if (visible != open.end() && visible->starts_with(prefix))
    return text("a process has {} open", escape_controls(visible->substr(prefix.size())));
  const LeaseFindings leases = TRY(try_leases(folder, std::nullopt, {}));
  if (!leases.open.empty())
    return text("a process has {} open", escape_controls(leases.open.front().native()));
  return why_irreplaceable(folder);
}

Status remove_parked(const Path& folder) {
  const bool was_begun = folder.native().ends_with(half_removed_suffix);
  const Path renamed = was_begun ? folder : Path(folder.native() + std::string(half_removed_suffix));
  if (!was_begun) TRY(remove_durably(renamed).and_then([&] { return rename_durably(folder, renamed); }));
  TRY(remove_durably(renamed));
  ::rmdir(folder.parent_path().c_str());
  return {};
}

}  // namespace

Result<std::vector<Leftover>> prune_parked(Call& call, const PruneRequest& request) {
  const Disk disk(call.box().data_dir);
  const std::set<std::string> open = TRY(open_paths());
  std::vector<Leftover> all;
  for (const auto& [host, folders] : TRY(parked_folders(TRY(work_dirs_of(call, disk, request.apps))))) {
    if (request.only && host != request.only) continue;
    const std::string reason = TRY(why_kept(call, disk, host));
    for (const Path& folder : folders) {
      TRY(call.check_not_cancelled());
      const std::optional<struct stat> found = TRY(inspect(folder));
      if (!found) continue;
      const Contents contents = contents_of(folder);
      Leftover& leftover = all.emplace_back(Leftover{host, LeftoverKind::parked, folder, contents.bytes});
      leftover.age_ms = std::max(0ms, call.now() - Time::of(found->st_mtim));
      const bool was_begun = folder.native().ends_with(half_removed_suffix);
      std::string why = contents.has_mount ? "a volume is mounted inside it" : reason;
      if (why.empty() && !was_begun)
        why = reason_unless_discarded(TRY(why_not_expendable(folder, open)), host, request);
      set_fate(leftover, why, request);
      if (was_begun && request.older_than && !contents.has_mount) leftover.fate = LeftoverFate::due;
      // No lock is needed: a move that begins now parks under labels of its own, and reads no other.
      if (request.remove && leftover.fate == LeftoverFate::due) note_removal(leftover, remove_parked(folder));
    }
  }
  return all;
}

}  // namespace rehome::pruning
