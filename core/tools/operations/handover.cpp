#include "core/tools/operations/handover.h"

#include <thread>

#include "core/host/wiring.h"
#include "core/protocol/records.h"

namespace rehome {
namespace {

constexpr Duration description_patience = 30s;
constexpr Duration between_description_reads = 50ms;

Refusable<StartEvidence> gather_for_handover(Task& task, const Record& record,
                                             const Destination& destination) {
  return gather_for_start(task, task.wiring().config(), record, Mode::offline, destination);
}

// The gate of a relocation ignores the holder. Here the rules of the holder's config apply as in any move.
Plan handover_plan(StartEvidence evidence) {
  evidence.slots.clear();
  const Plan as_move = plan_move(evidence);
  evidence.copy_bytes = evidence.record.eviction.value().bytes;
  Plan plan = plan_move(evidence);
  for (const Refusal& each : as_move.blockers) {
    const bool applies = each.code == RefusalCode::not_movable ||
                         each.code == RefusalCode::region_not_allowed ||
                         each.code == RefusalCode::move_in_flight;
    if (applies && std::ranges::count(plan.blockers, each.error, &Refusal::error) == 0)
      plan.blockers.push_back(each);
  }
  plan.ok = plan.blockers.empty();
  plan.notes.emplace_back("it is evicted, so the target takes its data from the store");
  return plan;
}

}  // namespace

Refusable<Plan> plan_handover(Task& task, const Record& record, const Destination& destination) {
  TRY(find_copy_to_relocate(task, record));
  return handover_plan(TRY(gather_for_handover(task, record, destination)));
}

Refusable<std::optional<Record>> begin_handover(Task& task, const Record& record,
                                                const Destination& destination, const std::string& by) {
  StartEvidence evidence = TRY(gather_for_handover(task, record, destination));
  if (const Plan plan = handover_plan(evidence); !plan.ok) return tl::unexpected(plan.blockers.front());
  const FleetEntry* holder = evidence.fleet.find(record.holder);
  const bool is_alive = holder != nullptr && holder->is_fresh(evidence.now, evidence.config.box.silent_after);
  if (is_alive) TRY(touch_record(task, record.host));

  for (const Deadline deadline(description_patience); !deadline.passed();
       std::this_thread::sleep_for(between_description_reads)) {
    evidence.record = TRY(read_instance(task, record.host));
    if (!evidence.record.eviction) return std::nullopt;
    if (const Plan plan = handover_plan(evidence); !plan.ok) return tl::unexpected(plan.blockers.front());
    const Refusable<StandbySummary> copy = find_copy_to_relocate(task, evidence.record);
    // A holder that has restored the instance deletes the copy.
    if (!copy && !TRY(read_instance(task, record.host)).eviction) return std::nullopt;
    if (TRY(copy).revision < evidence.record.revision && is_alive) continue;
    const Refusable<Record> begun = begin_relocation(task, TRY(relocation_from(evidence, *copy, by)));
    if (begun || begun.error().code != RefusalCode::move_in_flight) return TRY(begun);
  }
  return refuse(
      RefusalCode::box_silent,
      "box {} has not described the evicted instance {} within {}; its log says why, as when the copy is "
      "missing from the store. If the box is dead, use `rehome relocate`",
      record.holder, record.host, format_duration(description_patience));
}

}  // namespace rehome
