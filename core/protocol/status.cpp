#include "core/protocol/status.h"

#include <algorithm>

#include "core/protocol/gates.h"
#include "core/protocol/stub_rules.h"
#include "core/protocol/transitions.h"

namespace rehome {
namespace {

// Returns the item as its owner's `report` shows it, or with the status `unreported`. No other report counts.
ItemView item_view(const char* id, const char* owner, const Report* report, ItemStatus unreported) {
  if (report != nullptr) {
    for (const Item& item : report->findings.items) {
      if (item.id == id) return {id, owner, item.status, item.detail};
    }
  }
  return {id, owner, unreported};
}

std::vector<ItemView> manifest(const Evidence& evidence) {
  const std::optional<Move>& move = evidence.record.move;
  const ItemStatus unreported = move ? ItemStatus::waiting : ItemStatus::unchecked;
  const Report* sealer = move && move->sealer ? evidence.report(Part::sealer, *move->sealer) : nullptr;
  const Report* target = move ? evidence.report(Part::target, move->target) : nullptr;
  std::vector<ItemView> items{{"eligible", "start", move ? ItemStatus::ok : ItemStatus::unchecked}};
  const ItemStatus unsealed = move && move->copied_at ? ItemStatus::unchecked : unreported;
  for (const ItemInfo* item : sealer_items) items.push_back(item_view(item->id, "sealer", sealer, unsealed));
  for (const ItemInfo* item : landing_items)
    items.push_back(item_view(item->id, "landing", target, unreported));
  // Add the items that are declared in YAML, which only the target's report names.
  for (const Item& item : target != nullptr ? target->findings.items : std::vector<Item>()) {
    if (find_item(item.id) == nullptr) items.push_back({item.id, "landing", item.status, item.detail});
  }
  items.push_back(
      {"outside-paths", "operator", ItemStatus::unchecked,
       "paths outside the instance's directory, and those that `exclude` lists, are not carried"});
  items.push_back({"system", "operator", ItemStatus::unchecked,
                   "the program, its user, DNS and certificates are not carried"});
  return items;
}

Serving serving(const Evidence& evidence) {
  const Record& record = evidence.record;
  const FleetEntry* holder = evidence.fleet.find(record.holder);
  if (holder == nullptr || !holder->is_fresh(evidence.now, evidence.silent_after)) return Serving::unknown;
  const std::optional<ServedHost> served = holder->served_or_asleep(record);
  if (served && !served->problem.empty()) return Serving::unhealthy;
  if (served && served->running) return Serving::running;
  if (served && served->asleep && record.wish == Wish::running && properties(record.state()).app_may_run())
    return record.eviction ? Serving::evicted : Serving::asleep;
  const bool awaits_data = record.state() == State::rolling_back && !record.move->rollback->recovered;
  return record.wish == Wish::running && properties(record.state()).app_may_run() && !awaits_data
             ? Serving::starting
             : Serving::stopped;
}

void describe_health(const Evidence& evidence, View& view) {
  if (view.serving == Serving::unknown) return;
  const ServedHost* served = evidence.fleet.find(view.holder)->served(view.host);
  if (served == nullptr) return;
  view.problem = served->problem;
  view.restarts = served->restarts;
  view.last_exit = served->last_exit;
  view.last_exit_at = served->last_exit_at;
}

bool has_staged_round(const Evidence& evidence, Part role, const BoxName& box) {
  const Report* report = evidence.report(role, box);
  return report != nullptr && report->findings.staged >= evidence.record.staging->request;
}

void describe_staging(const Evidence& evidence, View& view) {
  const std::optional<BoxName> busy = busy_box(evidence);
  view.staging = {evidence.record.staging->target, !busy};
  view.can_abort = true;
  if (!busy) return;
  const bool sending = *busy == evidence.record.holder;
  view.waiting = with_box_status(text("{} has not yet {} the round", *busy, sending ? "sent" : "applied"),
                                 evidence, sending ? Part::sealer : Part::target, *busy);
}

void describe_move(const Evidence& evidence, View& view) {
  const Move& move = evidence.move();
  view.id = move.id;
  view.mode = move.mode;
  view.from = move.from;
  view.to = move.to;
  view.source = move.source;
  view.target = move.target;
  view.sealer = move.sealer;
  view.boxes = move.boxes;
  view.requested_by = move.requested_by;
  view.can_abort = can_abort(move);
  view.stuck = move.stuck;
  view.left = left_behind(evidence);
  view.reason = move.reason;
  view.lost = move.lost;
  view.upgrade = move.upgrade;
  view.copied_at = move.copied_at;
  view.from_eviction = move.from_eviction;
  view.stubs = stubs_of_move(evidence);
  if (move.rollback) view.rollback = move.rollback->id;
  if (const std::optional<Verb> next = next_verb(evidence.record)) view.next = name_of(*next);
  if (const std::optional<Refusal> objection = objection_to_advancing(evidence)) {
    view.waiting = objection->error;
    view.failed =
        objection->code == RefusalCode::seal_invalid || objection->code == RefusalCode::data_on_several_boxes;
    view.failed = view.failed || is_app_down_on_target(evidence);
  }
}

// Returns whether the report shows a failure that holds the move up in its current state. A reverting move
// does not wait for its target, and no move waits for a lost box.
bool fails_move(const Report& report, const Record& record) {
  const State state = record.state();
  return report.findings.phase == Phase::failed && report.state == state &&
         (state != State::reverting || report.role != Part::target) &&
         !(record.move && record.move->is_lost(report.box));
}

}  // namespace

View view_of(const Evidence& evidence) {
  const Record& record = evidence.record;
  View view{.host = record.host,
            .state = record.state(),
            .items = manifest(evidence),
            .last = record.last,
            .holder = record.holder,
            .serving = serving(evidence)};
  describe_health(evidence, view);
  if (record.move) {
    describe_move(evidence, view);
  } else if (record.staging) {
    describe_staging(evidence, view);
  } else if (record.last) {
    view.left = record.last->left;
  }
  for (const Report& report : evidence.reports) {
    view.reports.push_back({report.role, report.box, report.findings.phase, report.at,
                            evidence.is_fresh(report), report.findings.reason, report.stubbed});
    view.failed = view.failed || fails_move(report, record);
  }
  // The agents will abort such a move themselves, so no operator needs to step in.
  if (record.move && aborts_on_failure(*record.move, record.move->target)) view.failed = false;
  return view;
}

std::optional<BoxName> busy_box(const Evidence& evidence) {
  const Record& record = evidence.record;
  if (record.staging) {
    if (!has_staged_round(evidence, Part::sealer, record.holder)) return record.holder;
    if (!has_staged_round(evidence, Part::target, record.staging->target)) return record.staging->target;
  }
  if (record.state() == State::preparing) {
    const Report* sent = evidence.report(Part::sealer, record.move->source);
    const Report* applied = evidence.report(Part::target, record.move->target);
    const int64_t behind =
        (sent != nullptr ? sent->findings.staged : 0) - (applied != nullptr ? applied->findings.staged : 0);
    return behind > 0 ? record.move->target : record.move->source;
  }
  if (record.state() == State::sealing) return record.move->sealer;
  if (record.state() == State::landing) return record.move->target;
  return std::nullopt;
}

}  // namespace rehome
