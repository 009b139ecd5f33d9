#include "core/protocol/resolution.h"

#include "core/protocol/transitions.h"
#include "sdk/cpp/types/seal.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "sdk/internal/store/seals.h"

namespace rehome {
namespace {

// What a resolution does to a move.
struct ResolutionPlan {
  State to = State::none;     // The state that the move enters.
  std::string loss;           // What the operator must confirm, if anything.
  std::vector<BoxName> lost;  // The boxes that it declares lost.
};

bool is_agent_alive(const Evidence& evidence, const BoxName& box) {
  const FleetEntry* entry = evidence.fleet.find(box);
  return entry != nullptr && entry->is_fresh(evidence.now, evidence.silent_after);
}

// Returns whether a rollback is stuck on a failed item in the report of `part`. If `id` is given, it must be
// that item.
bool is_stuck_on_item(const Evidence& evidence, Part part, std::string_view id = "") {
  const Move& move = evidence.move();
  const Report* report = evidence.report(part, part == Part::target ? move.target : move.source);
  const auto is_the_cause = [&](const Item& item) {
    return item.status == ItemStatus::failed && item.detail == move.stuck && (id.empty() || item.id == id);
  };
  return move.state == State::rolling_back && report != nullptr &&
         std::ranges::any_of(report->findings.items, is_the_cause);
}

Refusable<ResolutionPlan> retry(const Move& move, const HostName& host) {
  if (move.stuck) return ResolutionPlan{move.state};
  return refuse(RefusalCode::wrong_state, "the move of {} is not stuck, and its agents retry by themselves",
                host);
}

Refusable<ResolutionPlan> accept_difference(const Evidence& evidence) {
  const Move& move = evidence.move();
  if (is_stuck_on_item(evidence, Part::target, items::db.id)) {
    return ResolutionPlan{
        move.state,
        text("each database that has vanished from {} will be gone from {} too, and only in its parked copy",
             move.target, move.source)};
  }
  if (!move.stuck || move.state != State::open)
    return refuse(RefusalCode::wrong_state, "the move of {} has no failed audit to accept",
                  evidence.record.host);
  return ResolutionPlan{
      State::open,
      text("what was written on {} after the seal will be only in its parked copy, and not on {}",
           move.source, move.target)};
}

Refusable<ResolutionPlan> serve_sealed(const Evidence& evidence) {
  const Move& move = evidence.move();
  if (!is_stuck_on_item(evidence, Part::target) && !is_stuck_on_item(evidence, Part::source, "return")) {
    return refuse(RefusalCode::wrong_state,
                  "the move of {} is not stuck on the changes that a rollback returns", evidence.record.host);
  }
  const std::string since = move.rollback->recovered ? text(", or on {} since,", move.source) : "";
  return ResolutionPlan{move.state,
                        text("{} goes back to what it sealed, and every write that the app took on {}{} "
                             "will be only in parked data",
                             move.source, move.target, since)};
}

Refusable<ResolutionPlan> lose_target(const ResolutionEvidence& facts) {
  const Evidence& evidence = facts.evidence;
  const Move& move = evidence.move();
  const std::string writes = text("every write that the app took on {} is lost", move.target);
  if (move.is_lost(move.source)) {
    const bool stays = properties(move.state).is_committed();
    return ResolutionPlan{State::none,
                          text("with both boxes lost the move ends, nothing serves the instance, and {}",
                               stays ? text("its data is only on {}", move.target) : writes),
                          {move.target}};
  }
  if (!properties(move.state).target_may_have_run) {
    return ResolutionPlan{
        State::reverting, text("the app never ran on {}, so no write is lost", move.target), {move.target}};
  }
  if (move.state == State::rolling_back && move.rollback->recovered) {
    return ResolutionPlan{
        move.state, text("{} has recovered, so no write is lost", move.source), {move.target}};
  }
  // If the returned writes cannot land, for example because the app has corrupted its database, the operator
  // must still be able to go back to the sealed copy.
  if (facts.has_return_seal && !is_stuck_on_item(evidence, Part::source)) {
    return refuse(RefusalCode::already_returned,
                  "{} has returned its writes, and {} needs it no more; let the source land them",
                  move.target, move.source);
  }
  const Report* report = evidence.report(Part::target, move.target);
  const bool has_opened =
      move.state == State::open && report != nullptr && report->findings.phase == Phase::opened;
  if (move.state == State::finishing || (has_opened && !move.stuck)) {
    return refuse(RefusalCode::already_open,
                  "{} has opened, and the move waits for it no more; finish the move", move.target);
  }
  return ResolutionPlan{
      State::rolling_back, writes + text(", as {} goes back to what it sealed", move.source), {move.target}};
}

// Returns the boxes that `source_lost` applies to: the source boxes that are silent and not yet lost. An
// offline move also waits for the region's boxes that have no data, so these need not include the holder. If
// there are none, it is the holder.
Refusable<std::vector<BoxName>> sources_to_declare_lost(const Evidence& evidence) {
  const Move& move = evidence.move();
  std::vector<BoxName> boxes = move.boxes;
  std::erase_if(boxes,
                [&](const BoxName& box) { return move.is_lost(box) || is_agent_alive(evidence, box); });
  if (!boxes.empty()) return boxes;
  const auto is_lost = [&](const BoxName& box) { return move.is_lost(box); };
  if (!is_lost(move.source) && std::ranges::any_of(move.boxes, is_lost)) {
    return refuse(RefusalCode::wrong_state,
                  "each silent source box is declared lost already, and {} is still heard from", move.source);
  }
  return std::vector{move.source};
}

// Returns whether the move can go forward from its seal. It cannot once a source has begun to revert, because
// that source may have served again and deleted the staged data.
bool has_usable_seal(const ResolutionEvidence& facts) {
  const Move& move = facts.evidence.move();
  const auto has_reverted = [&](const Report& report) {
    return report.role != Part::target && report.state == State::reverting;
  };
  return facts.seal && !move.is_lost(move.target) &&
         std::ranges::none_of(facts.evidence.reports, has_reverted);
}

ResolutionPlan lose_sources(const ResolutionEvidence& facts, const std::vector<BoxName>& lost) {
  const Move& move = facts.evidence.move();
  const auto has_data = [&](const BoxName& box) { return box == move.source || box == move.sealer; };
  if (std::ranges::none_of(lost, has_data))
    return {move.state, "the move goes on without asking what is there", lost};
  const std::string forward =
      text("the move goes forward on {}, and whatever was written on {} after the seal is lost", move.target,
           move.source);
  const std::string ends = text("the move ends, and the instance's data is only on {}", move.source);
  if (properties(move.state).target_holds()) return {move.state, forward, lost};
  if (move.state == State::rolling_back) {
    const bool is_out_of_date = move.rollback->recovered || move.is_lost(move.target);
    return is_out_of_date ? ResolutionPlan{State::none, ends, lost}
                          : ResolutionPlan{State::open, forward, lost};
  }
  if (!has_usable_seal(facts)) return {State::none, "there is no seal to go on from, so " + ends, lost};
  const bool awaits_flip = move.mode == Mode::offline && move.state != State::reverting;
  return {awaits_flip ? State::sealed : State::landing, forward, lost};
}

Refusable<ResolutionPlan> plan_resolution(Resolution resolution, const ResolutionEvidence& facts) {
  const Record& record = facts.evidence.record;
  if (resolution == Resolution::retry) return retry(*record.move, record.host);
  if (resolution == Resolution::accept_difference) return accept_difference(facts.evidence);
  if (resolution == Resolution::serve_sealed) return serve_sealed(facts.evidence);
  if (resolution == Resolution::target_lost) return lose_target(facts);
  return lose_sources(facts, TRY(sources_to_declare_lost(facts.evidence)));
}

// Returns whether a resolution that takes the move back gives up what the app wrote on the target.
bool drops_writes(Resolution resolution, const Move& move) {
  const bool has_recovered = move.state == State::rolling_back && move.rollback->recovered;
  return resolution == Resolution::serve_sealed ||
         (resolution == Resolution::target_lost && properties(move.state).target_may_have_run &&
          !has_recovered);
}

std::string confirmation_text(const ResolutionPlan& plan, const Evidence& evidence) {
  std::string sentence = plan.loss;
  if (!plan.lost.empty())
    sentence = text("you vouch that {} is off, app included, since an app outlives its agent: {}",
                    join(plan.lost), sentence);
  for (const BoxName& box : plan.lost) {
    if (is_agent_alive(evidence, box))
      sentence += text(" ({} was heard from at {})", box, evidence.fleet.find(box)->at);
  }
  return sentence;
}

}  // namespace

Refusable<ResolutionEvidence> gather_for_resolution(Context& context, const Config& config,
                                                    const Record& record) {
  if (!record.move)
    return refuse(RefusalCode::no_move, "{} is not moving, so there is nothing to resolve", record.host);
  const Move& move = *record.move;
  ResolutionEvidence facts{TRY(gather_evidence(context, config, record))};
  facts.has_return_seal = TRY(get_bytes(context, keys::return_seal(record.host, move.id))).has_value();
  const std::optional<StoredBytes> seal = TRY(get_bytes(context, keys::seal(record.host, move.id)));
  if (!seal || (move.seal && move.seal != sha256(seal->bytes))) return facts;
  const Key key = TRY(load_shared_key(context, config, record.holder));
  if (open_seal(key, record, seal->bytes)) facts.seal = sha256(seal->bytes);
  return facts;
}

Refusable<ResolutionPreview> preview_resolution(Resolution resolution, const ResolutionEvidence& facts) {
  const ResolutionPlan plan = TRY(plan_resolution(resolution, facts));
  return ResolutionPreview{confirmation_text(plan, facts.evidence),
                           text("{}\n{}\n{}", plan.to, join(plan.lost), plan.loss)};
}

Refusable<Record> apply_resolution(const ResolveRequest& request, const ResolutionEvidence& facts,
                                   const std::string& by) {
  const Evidence& evidence = facts.evidence;
  const ResolutionPlan plan = TRY(plan_resolution(request.resolution, facts));
  if (!plan.loss.empty() && !request.yes) return refuse_unconfirmed(confirmation_text(plan, evidence));

  Record record = evidence.record;
  Move& move = *record.move;
  move.stuck.reset();
  ++move.retries;
  if (!move.seal) move.seal = facts.seal;
  for (const BoxName& box : plan.lost) {
    if (!move.is_lost(box)) move.lost.push_back(box);
  }
  if (request.resolution == Resolution::accept_difference) {
    move.difference_accepted = true;
    move.warning = text("the parked copy on {} differs from the data in use", move.source);
  }
  if (request.resolution == Resolution::serve_sealed) move.rollback.value().serves_sealed = true;
  const bool goes_back =
      plan.to == State::none ? !properties(move.state).is_committed() : properties(plan.to).goes_back();
  if (!goes_back) {
    move.reason.clear();
    move.dropped.reset();
  } else if (drops_writes(request.resolution, move)) {
    const Report* target = evidence.report(Part::target, move.target);
    move.dropped = {move.target, target != nullptr ? target->parks_at : Path()};
  }
  if (goes_back && move.reason.empty()) move.reason = text("{} declared {} lost", by, join(plan.lost));
  return enter_state(plan.to, std::move(record), enum_named<Step>(name_of(request.resolution)).value(), by,
                     evidence.now);
}

}  // namespace rehome
