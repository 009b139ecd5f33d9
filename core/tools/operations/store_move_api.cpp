#include "core/tools/operations/store_move_api.h"

#include <algorithm>
#include <thread>

#include "core/host/wiring.h"
#include "core/notify/events.h"
#include "core/protocol/gates.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "core/protocol/resolution.h"
#include "core/protocol/start_gate.h"
#include "core/protocol/status.h"
#include "core/protocol/transitions.h"
#include "core/tools/operations/dry_run.h"
#include "core/tools/operations/handover.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

const Config& config_of(const Task& task) { return task.wiring().config(); }

Refusable<Plan> require_ok(Plan plan) {
  if (!plan.ok) return tl::unexpected(plan.blockers.front());
  return plan;
}

// Returns the size of the instance's directory if this box holds it and no move is in flight. Returns nothing
// if the directory cannot be surveyed, since the move itself reports that.
std::optional<int64_t> measure_here(Task& task, const Record& record) {
  const Config& config = config_of(task);
  if (record.holder != config.box.name || record.move) return std::nullopt;
  const std::optional<Row> row = task.call(hooks::registry_row, {record.host}).value_or(MaybeRow{}).row;
  const Instance instance = locate_instance(config, record.host, record.app, row);
  const Result<Survey> survey = task.call(hooks::archive_survey, {instance.dir, instance.app.selection});
  return survey ? std::optional(survey->bytes) : std::nullopt;
}

// Gathers the start gate's evidence, and retries for a few seconds if the only blockers may be about to
// clear. An operator may have added a service's guard that the agent has not seen yet, and an agent that has
// just started may still be proving the store.
Refusable<StartEvidence> gather_when_ready(Task& task, const Record& record, Mode mode,
                                           const Destination& destination, std::optional<int64_t> bytes) {
  constexpr Duration retry_for = 5s;
  constexpr Duration between_reads = 200ms;
  const auto is_transient_blocker = [](const Refusal& blocker) {
    return blocker.code == RefusalCode::not_guarded || blocker.code == RefusalCode::store_unproven;
  };
  for (const Deadline deadline(retry_for);; std::this_thread::sleep_for(between_reads)) {
    StartEvidence evidence = TRY(gather_for_start(task, config_of(task), record, mode, destination));
    evidence.measured_bytes = bytes;
    const Plan plan = plan_move(evidence);
    if (plan.ok || deadline.passed() || !std::ranges::all_of(plan.blockers, is_transient_blocker))
      return evidence;
  }
}

// Frees the slot of a move that has just ended, and logs its earlier events that are missing. A box that died
// just after its own transition never logged it, but the record's history has it.
void close_move(Task& task, const Record& record) {
  free_slot(task, record.last->id);
  for (const Event& event : unlogged_events(task, record).value_or(std::vector<Event>())) {
    if (event.revision != record.history.back().revision)
      announce_event(task, Disk(config_of(task).box.data_dir), event);
  }
}

void announce(Task& task, const Record& written, const Event& made) {
  if (made.to == State::none && !written.move) close_move(task, written);
  announce_event(task, Disk(config_of(task).box.data_dir), made);
}

tl::unexpected<Refusal> refuse_outdated(const HostName& host) {
  return refuse(RefusalCode::wrong_state, "the move of {} has changed since that was offered; look again",
                host);
}

Refusable<View> view_from_store(Task& task, const Record& record) {
  return view_with_progress(task, TRY(gather_evidence(task, config_of(task), record)));
}

}  // namespace

View view_with_progress(Task& task, const Evidence& evidence) {
  const Record& record = evidence.record;
  View view = view_of(evidence);
  if (const std::optional<BoxName> busy = busy_box(evidence)) {
    view.progress = get_object<Progress>(task, keys::progress(record.host, operation_of(record), *busy))
                        .value_or(std::nullopt);
    if (view.progress && (view.progress->state != view.state || view.progress->activity.empty()))
      view.progress.reset();
  }
  return view;
}

Refusable<View> StoreMoveApi::status(const HostName& host) {
  const Record record = TRY(read_instance(task_, host));
  return view_from_store(task_, record);
}

// Returns the status after a successful write. If the reports cannot be read, it shows only the record, so
// that the request does not look refused.
View StoreMoveApi::view_after(const Record& written) {
  Refusable<View> view = view_from_store(task_, written);
  return view ? *view : view_of({written, task_.now()});
}

Refusable<MoveList> StoreMoveApi::list() {
  MoveList all;
  for (const Record& record : TRY(read_instances(task_, &all.unreadable))) {
    if (record.move || record.staging) all.moves.push_back(TRY(view_from_store(task_, record)));
  }
  return all;
}

Refusable<std::vector<Event>> StoreMoveApi::log(const HostName& host) {
  const Record record = TRY(read_instance(task_, host));
  return TRY(read_events(task_, record));
}

Refusable<Plan> StoreMoveApi::plan(const HostName& host, Mode mode, const Destination& destination) {
  const Record record = TRY(read_instance(task_, host));
  if (record.eviction) return plan_handover(task_, record, destination);
  return run_dry_run(task_, TRY(gather_when_ready(task_, record, mode, destination, std::nullopt)), operator_,
                     unresponsive_);
}

Refusable<View> StoreMoveApi::start(const HostName& host, Mode mode, const Destination& destination) {
  const Record seen = TRY(read_instance(task_, host));
  Refusable<View> started =
      seen.eviction ? hand_over(seen, mode, destination) : start_move(seen, mode, destination);
  if (started || seen.eviction || started.error().code != RefusalCode::wrong_state) return started;
  // The instance may have been evicted since it was read.
  const Record now = TRY(read_instance(task_, host));
  return now.eviction ? hand_over(now, mode, destination) : started;
}

Refusable<View> StoreMoveApi::hand_over(const Record& seen, Mode mode, const Destination& destination) {
  if (const auto begun = TRY(begin_handover(task_, seen, destination, operator_))) return view_after(*begun);
  return start_move(TRY(read_instance(task_, seen.host)), mode, destination);
}

Refusable<View> StoreMoveApi::start_move(const Record& seen, Mode mode, const Destination& destination) {
  const HostName& host = seen.host;
  StartEvidence evidence = TRY(gather_when_ready(task_, seen, mode, destination, measure_here(task_, seen)));
  TRY(require_ok(plan_move(evidence)));
  const MoveId id = MoveId::random();
  TRY(take_slot(task_, {host, id, operator_, evidence.now, evidence.is_asleep()}, config_of(task_).moves));

  // Check the gate again on the record that is replaced. The move has its slot now, so the slots no longer
  // matter.
  evidence.slots.clear();
  const auto with_move = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    evidence.record = TRY(existing(present, host));
    const Record& record = evidence.record;
    const Plan plan = TRY(require_ok(plan_move(evidence)));
    const Move move = planned_move(evidence, plan, id, operator_);
    return TRY(locally(apply_transition(
        record, {Step::start, Actor::person, record.incarnation, move, operator_, evidence.now})));
  };
  Refusable<Record> written = change_record(task_, host, with_move);
  // After an error from the store the write may still take effect, so free the slot only after a definite
  // refusal.
  if (!written && http_status(written.error().code) < 500) free_slot(task_, id);
  const Record record = TRY(std::move(written));
  announce_event(task_, Disk(config_of(task_).box.data_dir), record.history.front());
  // A drain needs only the move's id and stubs, and starts too many to read the fleet again for each.
  return destination.shares_trial ? view_of({record, task_.now()}) : view_after(record);
}

Refusable<View> StoreMoveApi::stage(const HostName& host, const Destination& destination) {
  const auto with_request = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    Record record = TRY(existing(present, host));
    const StartEvidence evidence =
        TRY(gather_when_ready(task_, record, Mode::offline, destination, measure_here(task_, record)));
    const BoxName target = TRY(require_ok(plan_move(evidence))).target.value();
    record.staging = Staging{lane_to(evidence, target), target, record.revision + 1};
    return record;
  };
  return view_after(TRY(change_record(task_, host, with_request)));
}

Refusable<View> StoreMoveApi::give(const HostName& host, Verb verb) {
  return give_if_unchanged(host, verb, "");
}

Refusable<View> StoreMoveApi::resolve(const HostName& host, const ResolveRequest& request) {
  return resolve_if_unchanged(host, request, "");
}

Refusable<View> StoreMoveApi::take(const HostName& host, const MoveChoice& choice) {
  const std::optional<Verb> verb = enum_named<Verb>(choice.name);
  const std::optional<Resolution> resolution = enum_named<Resolution>(choice.name);
  if (choice.mark.empty() || (!verb && !resolution))
    return refuse(RefusalCode::invalid_request, "send the name and the mark of a choice that was offered");
  return verb ? give_if_unchanged(host, *verb, choice.mark)
              : resolve_if_unchanged(host, {*resolution, true}, choice.mark);
}

Refusable<View> StoreMoveApi::give_if_unchanged(const HostName& host, Verb verb, const std::string& mark) {
  std::optional<Event> made;
  const auto with_step = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    Record record = TRY(existing(present, host));
    made.reset();
    if (!mark.empty() && mark != mark_of(verb, record)) return refuse_outdated(host);
    if (verb == Verb::abort && record.staging) {
      record.staging.reset();
      return record;
    }
    // An abort depends only on the record, so that no other broken object can prevent it.
    Evidence evidence{record, task_.now()};
    if (verb != Verb::abort) evidence = TRY(gather_evidence(task_, config_of(task_), record));
    if (std::optional<Refusal> objection = objection_to_verb(verb, evidence))
      return tl::unexpected(*objection);
    if (verb == Verb::abort && !can_abort(*record.move)) return std::nullopt;
    record = TRY(locally(
        apply_transition(record, transition_for(step_of_verb(verb), Actor::person, evidence, operator_))));
    made = record.history.back();
    return record;
  };
  const Record record = TRY(change_record(task_, host, with_step));
  if (made) announce(task_, record, *made);
  return view_after(record);
}

Refusable<View> StoreMoveApi::resolve_if_unchanged(const HostName& host, const ResolveRequest& request,
                                                   const std::string& mark) {
  Event made;
  const auto resolved = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    const Record record = TRY(existing(present, host));
    const ResolutionEvidence facts = TRY(gather_for_resolution(task_, config_of(task_), record));
    if (!mark.empty() && mark != mark_of(request.resolution, facts)) return refuse_outdated(host);
    const Record next = TRY(apply_resolution(request, facts, operator_));
    made = next.history.back();
    return next;
  };
  const Record record = TRY(change_record(task_, host, resolved));
  announce(task_, record, made);
  return view_after(record);
}

void StoreMoveApi::await_change(Duration timeout) {
  const Result<ObjectVersion> seen = task_.call(hooks::store_wait, {"", keys::serial, serial_, timeout});
  if (seen) {
    serial_ = seen->version;
  } else {
    std::this_thread::sleep_for(timeout);
  }
}

}  // namespace rehome
