// archive.apply and archive.assemble. A staging directory holds the tree, the file list of the latest round,
// and applied.json, which lists the applied rounds. Writing applied.json commits a round. Until then the
// round can be applied again from its start.
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "plugins/data/archive/assembler.h"
#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/file_list.h"
#include "plugins/data/archive/file_segment.h"
#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/paths.h"
#include "plugins/data/archive/scan.h"
#include "plugins/data/archive/settled.h"
#include "plugins/data/archive/staged_tree.h"
#include "sdk/internal/store/document.h"

namespace rehome::archiving {
namespace {

// Forwards changes to another sink, and writes the file list that results from applying them to `base`.
class FileListUpdater final : public ChangeSink {
 public:
  FileListUpdater(FileListReader base, FileListWriter& file_list, ChangeSink& next)
      : base_(std::move(base)), file_list_(file_list), next_(next) {}

  Status remove(const std::string& path) override {
    TRY(drop(path, true));
    return next_.remove(path);
  }
  Status put(const Entry& entry) override {
    TRY(replace(entry));
    return next_.put(entry);
  }
  Status patch(const Entry& entry) override {
    TRY(replace(entry));
    return next_.patch(entry);
  }
  Status write(int64_t offset, std::string_view bytes) override { return next_.write(offset, bytes); }
  Status punch(const Extent& hole) override { return next_.punch(hole); }

  Status finish() {
    TRY(keep_until(past_all_paths_));
    return file_list_.close();
  }

  const TouchedPaths& touched() const { return touched_; }

 private:
  const std::string& current() const { return base_.current()->entry.path; }

  Status keep_until(std::string_view path) {
    if (file_list_.is_patch()) {
      const int64_t from = base_.offset();
      TRY(base_.skip_to(path));
      file_list_.keep({from, base_.offset() - from});
    }
    while (base_.current() && comes_before(current(), path)) {
      TRY(file_list_.append(line_of(*base_.current())));
      TRY(base_.next());
    }
    return {};
  }

  Status drop(const std::string& path, bool with_all_below) {
    touched_.add(path);
    TRY(keep_until(path));
    while (base_.current() && (current() == path || (with_all_below && is_below(current(), path)))) {
      TRY(base_.next());
    }
    return {};
  }

  Status replace(const Entry& entry) {
    TRY(drop(entry.path, entry.kind != Kind::directory));
    return file_list_.append(line_of(ListedEntry{entry}));
  }

  // This sorts after every path that a file list can hold.
  const std::string past_all_paths_ = std::string(max_path_bytes + 1, '\xff');
  FileListReader base_;
  FileListWriter& file_list_;
  ChangeSink& next_;
  TouchedPaths touched_;
};

// What is still complete in a tree that was assembled ahead of its last round.
struct AssembledAhead {
  Digest owners;                       // TreeAssembler::owners() at that time.
  std::vector<Path> touched;           // The paths that rounds have changed since.
  std::optional<OwnerNames> linkless;  // Unset if the tree has hard links.
  REHOME_FIELDS(owners, touched, linkless)
};

// The content of applied.json.
struct AppliedRounds {
  static constexpr int64_t format = 2;
  std::vector<RoundId> rounds;
  bool assembled = false;  // The final assembly has begun, so no round may follow.
  std::optional<AssembledAhead> ahead;
  REHOME_FIELDS(rounds, assembled, ahead)

  TouchedPaths incomplete() const {
    if (!ahead) return TouchedPaths::everything();
    TouchedPaths touched;
    for (const Path& path : ahead->touched) touched.add(path.native());
    return touched;
  }

  void add(const RoundId& round, TouchedPaths touched) {
    rounds.push_back(round);
    if (!ahead) return;
    for (const Path& path : ahead->touched) touched.add(path.native());
    ahead->touched.assign(touched.paths().begin(), touched.paths().end());
    if (touched.is_everything()) ahead.reset();
  }
};

Path tree_in(const Path& staging) { return staging / "tree"; }
Path applied_file_in(const Path& staging) { return staging / "applied.json"; }

// A staging directory counts as empty once its tree has been renamed into place.
Result<AppliedRounds> applied_in(const Path& staging) {
  if (!TRY(is_present(tree_in(staging)))) return AppliedRounds();
  return TRY(load_document<AppliedRounds>(applied_file_in(staging))).value_or(AppliedRounds());
}

// The tree gets its real owners, modes and setuid bits in here, so only this directory's mode keeps other
// users out.
Status keep_private(const Path& staging) {
  TRY(make_directories(staging));
  const std::optional<struct stat> status = TRY(inspect(staging / "."));
  if (status && (status->st_mode & (S_IRWXG | S_IRWXO)) == 0) return {};
  if (::chmod(staging.c_str(), private_directory) != 0)
    return os_error(errno, "cannot set the mode of", staging.native());
  return sync_directory(staging);
}

// Empties the staging directory for a first round. applied.json is removed first, so that it never describes
// a half-deleted tree.
Result<StoredFileList> start_afresh(const Path& staging) {
  TRY(remove_durably(applied_file_in(staging)));
  TRY(remove_durably(tree_in(staging)));
  TRY(keep_private(staging));
  TRY(make_directories(tree_in(staging)));
  return StoredFileList();
}

Result<StoredFileList> continue_from(const Path& staging, const AppliedRounds& applied, const Round& round) {
  if (applied.assembled || applied.rounds.empty() || applied.rounds.back() != round.base) {
    return failure(Code::conflict, "round {} does not follow what {} holds; the files must be staged anew",
                   round.id, staging);
  }
  const Path path = file_list_path(staging, round.base->str());
  std::optional<StoredFileList> base = TRY(StoredFileList::open(path));
  if (!base) return failure(Code::corrupt, "{} is missing or damaged; the files must be staged anew", path);
  return std::move(*base);
}

Result<TouchedPaths> apply_segments(Call& call, const ApplyRequest& request, const StoredFileList& base) {
  const Key key = TRY(Key::load(call.box().key_file));
  StagedTree tree = TRY(StagedTree::open(tree_in(request.staging)));
  const bool patches = request.last && request.round.base && !base.is_patch;
  FileListWriter file_list = TRY(FileListWriter::create(
      file_list_path(request.staging, request.round.id.str()), patches ? &base : nullptr));
  TreeBuilder builder(tree, request.reserve);
  FileListUpdater updater(TRY(FileListReader::over(base.ranges)), file_list, builder);
  TRY(receive_changes(call, key, request.store, request.host, request.round, updater));
  TRY(updater.finish());
  TRY(builder.finish());
  TRY(tree.sync(updater.touched()));
  TRY(file_list.publish());
  return updater.touched();
}

Result<TouchedPaths> copy_seed(Call& call, const ApplyRequest& request, const Selection& selection) {
  WalkScope scope{request.seed, selection.exclude};
  for (const Database& database : request.round.databases) scope.databases.insert(database.path);
  StagedTree tree = TRY(StagedTree::open(tree_in(request.staging)));
  FileListWriter file_list =
      TRY(FileListWriter::create(file_list_path(request.staging, request.round.id.str())));
  TreeBuilder builder(tree, request.reserve);
  const ScanResult copied = TRY(scan(
      call,
      {.host = request.host, .scope = scope, .stopped = true, .file_list = &file_list, .changes = &builder}));
  if (copied.digest != request.round.files) {
    return failure(Code::corrupt, "{} does not hold the files of round {}; stage them from the store instead",
                   request.seed, request.round.id);
  }
  TRY(builder.finish());
  TRY(tree.sync(TouchedPaths::everything()));
  TRY(file_list.publish());
  return TouchedPaths::everything();
}

}  // namespace

Status apply(Call& call, const ApplyRequest& request) {
  const Path& staging = request.staging;
  const Round& round = request.round;
  AppliedRounds applied = TRY(applied_in(staging));
  if (std::find(applied.rounds.begin(), applied.rounds.end(), round.id) != applied.rounds.end()) return {};
  const bool is_seeded = !request.seed.empty();
  if (is_seeded && !request.selection)
    return failure(Code::invalid, "the seed {} needs a selection", request.seed);
  const bool is_first = is_seeded || !round.base;
  if (is_first) applied = {};
  const StoredFileList base = TRY(is_first ? start_afresh(staging) : continue_from(staging, applied, round));
  TouchedPaths touched =
      TRY(is_seeded ? copy_seed(call, request, *request.selection) : apply_segments(call, request, base));
  TRY(call.fault_point("archive.written"));
  applied.add(round.id, std::move(touched));
  TRY(save_document(applied_file_in(staging), applied));
  TRY(call.fault_point("archive.applied"));
  return remove_file_lists_except(staging, {file_list_path(staging, round.id.str())});
}

Result<Assembled> assemble(Call& call, const AssembleRequest& request) {
  const Path& staging = request.staging;
  AppliedRounds applied = TRY(applied_in(staging));
  if (applied.rounds.empty())
    return failure(Code::not_found, "{} holds no round of files; apply one first", staging);
  TRY(keep_private(staging));
  Assembled assembled{tree_in(staging)};
  TreeAssembler assembler = TRY(
      TreeAssembler::plan(call, assembled.tree, file_list_path(staging, applied.rounds.back().str()),
                          request.ahead ? std::vector<DatabaseFile>() : request.databases,
                          TRY(OwnerMapper::for_user(request.user, request.best_effort)), applied.incomplete(),
                          applied.ahead && !request.ahead ? applied.ahead->linkless : std::nullopt));
  const bool has_same_owners = applied.ahead && applied.ahead->owners == assembler.owners();
  if (!has_same_owners) assembler.cover_everything();
  if (request.ahead && has_same_owners && applied.ahead->touched.empty()) return assembled;

  // Save the state first. If the assembly is interrupted, only repeating all of its work is sure to repair
  // what it leaves half done.
  const bool forgets = applied.ahead && (request.ahead || !has_same_owners);
  const bool closes = !request.ahead && !applied.assembled;
  if (forgets) applied.ahead.reset();
  if (closes) applied.assembled = true;
  if (forgets || closes) {
    TRY(save_document(applied_file_in(staging), applied));
    TRY(call.fault_point("archive.closed"));
  }
  TRY(assembler.run());
  assembled.left_out = assembler.left_out();
  if (!request.ahead) return assembled;

  const auto completed = std::chrono::steady_clock::now();
  applied.ahead = AssembledAhead{assembler.owners(), {}, assembler.linkless()};
  TRY(save_document(applied_file_in(staging), applied));
  // Otherwise the files that were touched last would not be settled, and the digest that follows could not
  // cache them.
  wait_for_a_tick_after(completed);
  return assembled;
}

}  // namespace rehome::archiving
