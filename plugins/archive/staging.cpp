// A staging directory holds the tree, the ledger of the latest round, and the list of applied rounds.
// Writing that list is what commits a round; until then the round can be taken again from its start.
#include <algorithm>

#include "plugins/archive/builder.h"
#include "plugins/archive/complete.h"
#include "plugins/archive/handlers.h"
#include "plugins/archive/ledger.h"
#include "plugins/archive/pack.h"
#include "plugins/archive/progress.h"
#include "plugins/common/segments.h"
#include "sdk/support/document.h"

namespace rehome::archiving {
namespace {

struct Applied {
  static constexpr int64_t format = 1;
  std::vector<RoundId> rounds;
  bool assembled = false;  // Or begun to be.
  REHOME_FIELDS(rounds, assembled)
};

Path tree_in(const Path& staging) { return staging / "tree"; }
Path list_in(const Path& staging) { return staging / "applied.json"; }

// Once its tree has been taken away, a staging directory counts as empty.
Result<Applied> applied_in(const Path& staging) {
  if (!TRY(is_present(tree_in(staging)))) return Applied();
  return TRY(load_document<Applied>(list_in(staging))).value_or(Applied());
}

// Passes changes on, and writes the ledger that they make of the base's.
class Recorder final : public Changes {
 public:
  Recorder(LedgerReader base, LedgerWriter& ledger, Changes& next)
      : base_(std::move(base)), ledger_(ledger), next_(next) {}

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
    while (base_.current()) TRY(keep_current());
    return ledger_.close();
  }

 private:
  const std::string& current() const { return base_.current()->entry.path; }

  Status keep_current() {
    TRY(ledger_.add(*base_.current()));
    return base_.next();
  }

  Status drop(const std::string& path, bool with_all_below) {
    while (base_.current() && comes_before(current(), path)) TRY(keep_current());
    while (base_.current() && (current() == path || (with_all_below && is_below(current(), path)))) {
      TRY(base_.next());
    }
    return {};
  }

  Status replace(const Entry& entry) {
    TRY(drop(entry.path, entry.kind != Kind::directory));
    return ledger_.add(Listed{entry});
  }

  LedgerReader base_;
  LedgerWriter& ledger_;
  Changes& next_;
};

// A first round starts afresh. The list goes first, so that it never speaks of a tree that is half gone.
Result<LedgerReader> start_afresh(const Path& staging) {
  TRY(remove_durably(list_in(staging)));
  TRY(remove_durably(tree_in(staging)));
  TRY(make_directories(tree_in(staging)));
  return LedgerReader();
}

Result<LedgerReader> continue_from(const Path& staging, const Applied& applied, const Round& round) {
  if (applied.assembled || applied.rounds.empty() || applied.rounds.back() != round.base) {
    return failure(Code::conflict, "round {} does not follow what {} holds; the files must be staged anew",
                   round.id, staging);
  }
  const Path path = ledger_path(staging, round.base->str());
  std::optional<LedgerReader> base = TRY(LedgerReader::open(path));
  if (!base) return failure(Code::corrupt, "{} is missing or damaged; the files must be staged anew", path);
  return std::move(*base);
}

Status apply_segments(Call& call, const ApplyRequest& request, LedgerReader base) {
  const Key key = TRY(Key::load(call.box().key_file));
  Tree tree = TRY(Tree::open(tree_in(request.staging)));
  LedgerWriter ledger = TRY(LedgerWriter::create(ledger_path(request.staging, request.round.id.str())));
  Builder builder(tree);
  Recorder recorder(std::move(base), ledger, builder);
  Unpacker unpacker(recorder, request.round.bytes);
  Progress progress(call, request.host);
  TRY(receive_segments(call, key, request.store, request.round.file_segments,
                       [&](std::string_view segment) -> Status {
                         const int64_t bytes = TRY(unpacker.unpack(segment));
                         return progress.advance(bytes);
                       }));
  progress.tell();
  TRY(recorder.finish());
  if (!request.round.file_segments.empty()) TRY(tree.sync());
  return ledger.publish();
}

}  // namespace

Status apply(Call& call, const ApplyRequest& request) {
  const Path& staging = request.staging;
  const Round& round = request.round;
  Applied applied = TRY(applied_in(staging));
  if (std::find(applied.rounds.begin(), applied.rounds.end(), round.id) != applied.rounds.end()) return {};
  if (!round.base) applied = {};
  LedgerReader base = TRY(round.base ? continue_from(staging, applied, round) : start_afresh(staging));
  TRY(apply_segments(call, request, std::move(base)));
  TRY(call.fault_point("archive.written"));
  applied.rounds.push_back(round.id);
  TRY(save_document(list_in(staging), applied));
  TRY(call.fault_point("archive.applied"));
  return remove_ledgers_but(staging, {ledger_path(staging, round.id.str())});
}

Result<Assembled> assemble(Call& call, const AssembleRequest& request) {
  const Path& staging = request.staging;
  Applied applied = TRY(applied_in(staging));
  if (applied.rounds.empty())
    return failure(Code::not_found, "{} holds no round of files; apply one first", staging);
  if (!std::exchange(applied.assembled, true)) {
    TRY(save_document(list_in(staging), applied));
    TRY(call.fault_point("archive.closed"));
  }
  Tree tree = TRY(Tree::open(tree_in(staging)));
  TRY(complete_tree(call, tree,
                    {ledger_path(staging, applied.rounds.back().str()), request.databases, request.user}));
  return Assembled{tree.top()};
}

}  // namespace rehome::archiving
