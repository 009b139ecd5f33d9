#include "plugins/features/exporter/origin.h"

#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/chain.h"
#include "plugins/lib/transfer/standby_copy.h"
#include "sdk/cpp/types/report.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "sdk/internal/store/seals.h"

namespace rehome::exporting {
namespace {

using Found = Result<std::optional<Origin>>;

// From probing on the app has run again, and after open the lane is cleared. So it is by an abort, unless the
// source has lost its directory.
Result<bool> has_sealed_copy(Context& context, const Record& record) {
  if (record.state() != State::reverting)
    return properties(record.state()).seal == SealStatus::written &&
           !properties(record.state()).app_may_run();
  const Move& move = *record.move;
  if (!move.seal) return false;
  const std::optional<Report> report = TRY(get_object<Report>(
      context, keys::report(record.host, move.id.str(), name_of(Part::sealer), move.sealer.value())));
  return report && report->findings.phase == Phase::failed;
}

Found sealed_copy(Context& context, const Key& key, const ExportRequest& request) {
  const std::optional<Record>& record = request.record;
  if (!record || !TRY(has_sealed_copy(context, *record))) return std::nullopt;
  const Seal seal = TRY(read_seal(context, key, *record));
  const Carry carry = TRY(get_carry(context, key, seal));
  return Origin{seal.copied_at ? CopyKind::standby : CopyKind::sealed,
                seal.copied_at,
                seal.lane,
                seal.rounds,
                seal.selection,
                carry};
}

Found standby_copy(Context& context, const Key& key, const ExportRequest& request) {
  if (request.staged) return std::nullopt;
  const std::optional<StandbyCopy> copy =
      newest_of(TRY(standby_copies(context, key, request.host)),
                request.record ? std::optional(request.record->incarnation) : std::nullopt);
  if (!copy) return std::nullopt;
  const Seal& contents = *copy->contents;
  return Origin{CopyKind::standby, contents.copied_at, contents.lane,
                contents.rounds,   contents.selection, copy->carry};
}

Found staged_copy(Context& context, const Key& key, const ExportRequest& request) {
  const std::optional<Record>& record = request.record;
  if (!record) return std::nullopt;
  const SealStatus seal = properties(record->state()).seal;
  const bool is_sending = record->move && (seal == SealStatus::absent || seal == SealStatus::being_written);
  if (!record->staging && !is_sending) return std::nullopt;
  const Lane& lane = record->staging ? record->staging->lane : record->move->lane;
  const std::optional<Chain> chain = TRY(get_chain(context, key, *record, lane.id));
  if (!chain || chain->rounds.empty()) return std::nullopt;
  if (const std::vector<Path> torn = torn_paths(chain->rounds.back()); !torn.empty() && !request.staged) {
    return failure(Code::not_found,
                   "the store has no standby copy of {}, and its staged copy may be torn in {}; to take that "
                   "all the same, add --staged",
                   request.host, join(torn));
  }
  return Origin{CopyKind::staged, std::nullopt, lane, chain->rounds};
}

}  // namespace

std::vector<Path> torn_paths(const Round& round) {
  std::vector<Path> paths = round.torn_files;
  for (const Database& database : round.databases) {
    if (!database.whole) paths.push_back(database.path);
  }
  return paths;
}

Result<Origin> find_origin(Context& context, const Key& key, const ExportRequest& request) {
  for (const auto look : {sealed_copy, standby_copy, staged_copy}) {
    if (std::optional<Origin> found = TRY(look(context, key, request))) return std::move(*found);
  }
  return failure(
      Code::not_found,
      "the store has no {} copy of {}; `rehome instance replicate` and `rehome move stage` each make one",
      request.staged ? "staged" : "standby or staged", request.host);
}

}  // namespace rehome::exporting
