#include "plugins/roles/rollback/source_copy.h"

#include <algorithm>

#include "plugins/lib/files/directory_editor.h"
#include "plugins/lib/role/findings.h"
#include "plugins/lib/role/parked_note.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "plugins/lib/transfer/progress.h"
#include "plugins/lib/transfer/receiver.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome::rollback {
namespace {

// Sidecar files without their database are not a copy of anything, and a landing parks them.
Result<bool> holds_more_than_sidecars(const Path& dir) {
  const auto is_sidecar = [](const std::string& name) {
    return std::ranges::any_of(sidecar_suffixes, [&](std::string_view end) { return name.ends_with(end); });
  };
  return !std::ranges::all_of(TRY(entries_of(dir)), is_sidecar);
}

// Returns a pattern for `exclude` that matches this path and no other.
std::string pattern_for_only(const Path& path) {
  std::string pattern = "/";
  for (const char each : path.native()) {
    if (std::string_view("*?[\\").find(each) != std::string_view::npos) pattern += '\\';
    pattern += each;
  }
  return pattern;
}

}  // namespace

Parking SourceCopy::parking(std::string_view label) const {
  return {call_, Disk(call_.box().data_dir), instance_, text("{}-{}", move_, label)};
}

Path SourceCopy::parked_folder(std::string_view label) const {
  return parking(label).place_of(instance_.dir).parent_path();
}

Result<bool> SourceCopy::is_there() const {
  return TRY(is_present(instance_.marker_file)) && TRY(is_in_place(instance_.dir)) &&
         TRY(holds_more_than_sidecars(instance_.dir));
}

Status SourceCopy::compare_with(const Seal& sealed, const Path& cache) {
  const std::string before = journal_->checked;
  const std::optional<std::string> difference =
      TRY(difference_from(call_, sealed, instance_.dir, cache, journal_->checked));
  if (journal_->checked != before) TRY(journal_.save("checked"));
  if (!difference) return {};
  return failure(Code::conflict, "the copy on box {}, in {}, is not what was sealed: {}", call_.box().name,
                 instance_.dir, *difference);
}

Result<PatchedFiles> SourceCopy::apply_rounds(const Key& key, const Seal& seal, Round base,
                                              const Path& parked, bool keeps_excluded) {
  TRY(make_room_for(instance_));
  PatchedFiles patched;
  for (const RoundSource& source : TRY(round_sources(key, seal.lane, seal.rounds))) {
    const PatchRequest request{instance_.host,
                               source.store,
                               source.round,
                               std::exchange(base, source.round),
                               instance_.dir,
                               seal.selection,
                               parked,
                               instance_.app.user,
                               keeps_excluded && source.round.id == seal.rounds.back().id};
    begin_activity(call_, instance_.host, "receiving files", source.round.file_bytes());
    patched = TRY(call_.call(hooks::archive_patch, request));
    begin_activity(call_, instance_.host, "receiving databases", source.round.database_bytes());
    TRY(call_.call(hooks::replica_patch, request));
  }
  return patched;
}

// A database that the return did not change has just been compared with the seal, so it is not read again.
Result<std::vector<DatabaseFile>> SourceCopy::apply_return(const Key& key, const Seal& sealed,
                                                           const Seal& returned, const Path& cache) {
  journal_->patching = true;
  TRY(journal_.save("patching"));
  const PatchedFiles patched =
      TRY(apply_rounds(key, returned, sealed.rounds.back(), parked_folder("replaced"), true));
  Selection selection = returned.selection;
  for (const Path& kept : patched.kept) selection.exclude.push_back(pattern_for_only(kept));
  const Round& last = returned.rounds.back();
  std::map<Path, Digest> before;
  for (const Database& database : sealed.rounds.back().databases) before[database.path] = database.digest;
  Round changed = last;
  std::erase_if(changed.databases, [&](const Database& each) { return before[each.path] == each.digest; });
  std::vector<DatabaseFile> databases = databases_in(instance_.dir, database_paths(changed));
  begin_activity(call_, instance_.host, "checking databases", changed.database_bytes());
  if (!TRY(have_digests_of(call_, instance_.host, changed, databases)) ||
      !TRY(has_files_of(call_, instance_.host, last, instance_.dir, selection, cache)))
    return failure(Code::corrupt, "the returned changes do not give what the target had");
  return databases;
}

Status SourceCopy::require_no_new_damage(const Seal& sealed, const std::vector<Damage>& returned) {
  const std::vector<Path> had = database_paths(sealed.rounds.back());
  for (const Damage& damage : returned) {
    std::vector<Damage> before;
    if (std::ranges::count(had, damage.path) > 0) {
      const VerifyRequest request{databases_in(instance_.dir, {damage.path}), instance_.app.integrity, true};
      before = TRY(call_.call(hooks::replica_verify, request)).damage;
    }
    if (!explains(before.empty() ? Damage() : before.front(), damage)) {
      return failure(Code::corrupt, "{} has a finding that the sealed copy does not have: {}", damage.path,
                     damage.reason);
    }
  }
  return {};
}

Result<std::string> SourceCopy::patch(const Key& key, const Seal& sealed, const Seal& returned,
                                      const Path& cache) {
  const std::vector<DatabaseFile> changed = TRY(apply_return(key, sealed, returned, cache));
  const Verified found = TRY(call_.call(hooks::replica_verify, {changed, instance_.app.integrity, true}));
  // Damage is rare, so the sealed copy is checked for it only now, at the cost of applying the return twice.
  if (!found.damage.empty()) {
    TRY(undo());
    TRY(require_no_new_damage(sealed, found.damage));
    TRY(apply_return(key, sealed, returned, cache));
  }
  return with_findings("", found);
}

Status SourceCopy::undo() {
  if (!journal_->patching || !TRY(is_in_place(instance_.dir))) return {};
  TRY(DirectoryEditor::undo(call_, instance_.dir, parked_folder("replaced"),
                            journal_->returned ? parked_folder("returned") : Path()));
  journal_->patching = false;
  return journal_.save("undone");
}

Status SourceCopy::restore(const Key& key, const Seal& sealed, const Path& cache) {
  TRY(undo());
  const Status same = compare_with(sealed, cache);
  if (!same && same.error().outcome == Outcome::fail) {
    // The app or a hook has made changes that the undo log does not cover. The staged rounds have everything.
    call_.log(Level::info, text("{}: receiving the sealed copy again, as {}", instance_.host, same.error()));
    Round unknown = sealed.rounds.front();
    unknown.databases.clear();
    TRY(apply_rounds(key, sealed, std::move(unknown), parked_folder("returned"), false));
    TRY(compare_with(sealed, cache));
  } else {
    TRY(same);
  }
  journal_->returned = false;
  return journal_.save("restored");
}

void SourceCopy::mark_replaced_prunable(Time compared_at) const {
  // rehome 0.1 parked the whole copy.
  if (!journal_->seed.empty()) mark_prunable(call_, parking("replaced"), instance_, compared_at);
  if (journal_->patching)
    mark_folder_prunable(call_, instance_, parked_folder("replaced") / "data", compared_at);
}

Status SourceCopy::discard_rebuild(const LaneId& return_lane) {
  if (journal_->seed.empty()) return {};
  TRY(remove_durably(Disk(call_.box().data_dir).work_dir_for(instance_.dir) / "staging" / return_lane.str()));
  return Receiver::drop(call_, instance_.host, return_lane.str(), hooks::landing);
}

Status SourceCopy::unpark() {
  if (journal_->seed.empty()) return {};
  const Path& dir = instance_.dir;
  const Parking replaced = parking("replaced");
  const Parking rebuilt = parking("landed");
  const Journal<LandingEntries> made = TRY(open_landing_journal(call_, instance_.host, move_));
  TRY(replaced.finish());
  if (!TRY(is_present(journal_->seed)) && TRY(is_leaving(dir))) TRY(replaced.park(dir));
  if (TRY(is_present(journal_->seed))) {
    // The app has not run on the rebuilt copy, so nothing is lost by parking it.
    TRY(rebuilt.park(dir));
    TRY(put_in_place(call_, journal_->seed, dir));
    TRY(call_.fault_point("rollback.unparked"));
  }
  TRY(finish_arriving(dir));
  TRY(sync_place_of(dir));
  const Path marker = replaced.place_of(instance_.marker_file);
  if (!TRY(is_landed(*made)) && TRY(is_present(marker)) && !TRY(is_present(instance_.marker_file)))
    TRY(rename_durably(marker, instance_.marker_file));
  ::rmdir(marker.parent_path().c_str());
  journal_->seed.clear();
  return journal_.save("unparked");
}

Status SourceCopy::settle() {
  if (journal_->landed) return {};
  // A `restore` may have been interrupted, and without the seal its result cannot be checked. So the copy is
  // parked, and nothing starts on it.
  if (journal_->returned && !journal_->given_up.empty()) return parking("returned").park(instance_.dir);
  return journal_->returned ? Status() : undo();
}

}  // namespace rehome::rollback
