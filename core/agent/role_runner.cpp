#include "core/agent/role_runner.h"

#include <algorithm>

#include "core/agent/placement.h"
#include "core/moves/evidence.h"
#include "core/moves/records.h"
#include "core/moves/transitions.h"
#include "core/wiring/arming.h"
#include "sdk/model/keys.h"
#include "sdk/model/objects.h"

namespace rehome {
namespace {

constexpr int most_steps = 16;
constexpr Duration pace_in_a_move = 2s;

struct OldJournal {
  std::string operation;
  const RoleHook* role;
};

bool is_current(const Record& record, std::string_view operation) {
  return operation == operation_of(record) || (record.move && operation == record.move->lane.id.str());
}

Result<std::vector<OldJournal>> old_journals(const Disk& disk, const Record& record) {
  std::vector<OldJournal> old;
  for (const std::string& name : TRY(list_directory(disk.journals() / record.host.str()))) {
    const std::string operation = name.substr(0, name.find('.'));
    for (const RoleHook* role : hooks::all_roles) {
      if (disk.journal(record.host, operation, role->name).filename() == name &&
          !is_current(record, operation)) {
        old.push_back({operation, role});
      }
    }
  }
  return old;
}

// A role that could not do its pass keeps its phase, and claims nothing else.
Findings findings_after(const Error& error, Part part, const std::optional<Report>& previous) {
  constexpr std::array first_phases{Phase::stopping, Phase::sealing, Phase::preparing};
  Findings findings{first_phases.at(static_cast<size_t>(part)), error.reason};
  if (previous && previous->findings.phase != Phase::failed) findings.phase = previous->findings.phase;
  if (previous) findings.paused_at = previous->findings.paused_at;
  // No gate reads items after open, and they are not checked again.
  if (previous && previous->findings.cleared_to_open) findings.items = previous->findings.items;
  if (error.outcome == Outcome::fail) findings.phase = Phase::failed;
  return findings;
}

}  // namespace

std::vector<Duty> duties_of(const Record& record, const BoxName& box) {
  const std::optional<Move>& move = record.move;
  std::vector<Duty> duties;
  if (move && std::find(move->boxes.begin(), move->boxes.end(), box) != move->boxes.end()) {
    duties.push_back({&hooks::source, Part::source});
  }
  if (move ? move->sealer == box : record.staging && record.holder == box) {
    // The tombstone has to go before the source can serve again.
    duties.insert(record.state() == State::reverting ? duties.begin() : duties.end(),
                  {&hooks::sealer, Part::sealer});
  }
  if (move ? move->target == box : record.staging && record.staging->target == box) {
    duties.push_back({&hooks::landing, Part::target});
  }
  return duties;
}

Duration RoleRunner::turn(Task& task) {
  const Deadline clock(Task::no_deadline);
  Result<bool> again = true;
  for (int steps = 0; again && *again && steps < most_steps; ++steps) again = step(task);
  station_.progress.close(host_);
  if (!again && !failed_with(again, Code::cancelled))
    task.log(Level::warning, text("{}: {}", host_, again.error()));

  // Work that takes long is repeated less often, but soon enough to keep the reports fresh.
  const Duration spent = Task::no_deadline - clock.left();
  const Duration longest = station_.config.moves.heartbeat;
  if (!again || *again || held_up_)
    return std::min(longest, std::max(retries_.next(), failed_ ? 2 * spent : 0ms));
  retries_.reset();
  if (!active_) return Task::no_deadline;
  return operation_.starts_with(name_kinds::Lane::prefix)
             ? longest
             : std::min(longest, std::max(pace_in_a_move, 10 * spent));
}

Result<bool> RoleRunner::step(Task& task) {
  TRY(task.carry_on());
  active_ = held_up_ = failed_ = false;
  std::optional<Record> record = TRY(read_record(task, host_));
  if (!record) return false;
  // Rounds that are sent ahead run beside the keeper. All else excludes it, and so waits for its timers.
  std::optional<FileLock> lock;
  if (record->move || !TRY(old_journals(station_.disk, *record)).empty()) {
    lock.emplace(TRY(station_.disk.lock_host(host_)));
    record = TRY(read_record(task, host_));
    if (!record) return false;
    for (const OldJournal& old : TRY(old_journals(station_.disk, *record))) {
      const Status settled = settle(task, *record, old.operation, *old.role);
      // A lane is only staged copies, whose store may be gone for good. It holds no later move up.
      if (!old.operation.starts_with(name_kinds::Lane::prefix)) TRY(settled);
      held_up_ = held_up_ || !settled;
    }
  }
  const std::vector<Duty> duties = duties_of(*record, station_.config.box.name);
  if (const std::string current = duties.empty() ? "" : operation_of(*record); current != operation_) {
    TRY(forget_reports(task, operation_));
    operation_ = current;
    stored_.clear();
    told_unarmed_.clear();
  }
  active_ = !duties.empty();
  station_.progress.open(*record);
  bool again = false;
  for (const Duty& duty : duties) again = TRY(perform(task, *record, duty)) || again;
  return again;
}

Status RoleRunner::settle(Task& task, const Record& record, const std::string& operation,
                          const RoleHook& role) {
  TRY(forget_reports(task, operation));
  RoleRequest request = TRY(request_for(task, record));
  request.settle = operation;
  TRY(ask(task, role, request));
  station_.heartbeat.mark_stale();
  if (!TRY(is_present(station_.disk.journal(host_, operation, role.name)))) return {};
  return waiting(Code::other, "the role {} has not yet settled {}", role.name, operation);
}

Result<RoleRequest> RoleRunner::request_for(Task& task, const Record& record) const {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
  return RoleRequest{record, locate_instance(station_.config, host_, record.app, row), station_.disk_id};
}

Result<RoleAnswer> RoleRunner::ask(Task& task, const RoleHook& role, const RoleRequest& request) {
  if (const RoleState state = arming_of(station_.wiring, role); !state.armed) {
    const Failure unarmed = waiting(Code::not_wired, "the role {} is not armed on box {}, for want of {}",
                                    role.name, station_.config.box.name, join(state.missing));
    if (told_unarmed_.insert(role.name).second)
      task.log(Level::warning, text("{}: {}", host_, unarmed.value()));
    return unarmed;
  }
  if (&role == &hooks::source && request.record.state() == State::stopping) {
    const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
    if (row) TRY(check_has_one_place(station_.config, *row));
  }
  Result<RoleAnswer> answer = task.call(role, request);
  if (!answer && !failed_with(answer, Code::cancelled)) {
    task.log(Level::warning, text("{}: {}: {}", host_, role.name, answer.error()));
  }
  return answer;
}

Result<bool> RoleRunner::perform(Task& task, const Record& record, const Duty& duty) {
  const BoxName& box = station_.config.box.name;
  if (!stored_.contains(duty.part))
    stored_[duty.part] = TRY(read_report(task, host_, operation_, duty.part, box));
  const std::optional<Report> previous = stored_[duty.part];
  RoleRequest request = TRY(request_for(task, record));
  request.stored_report = previous;
  const int stubs_before = task.stubbed_answers();
  const Result<RoleAnswer> asked = ask(task, *duty.role, request);
  TRY(task.carry_on());
  const RoleAnswer answer = asked ? *asked : RoleAnswer{findings_after(asked.error(), duty.part, previous)};
  const bool stubbed = task.stubbed_answers() > stubs_before;
  for (const Alert& alert : answer.alerts) station_.courier.page(record, alert);
  if (!answer.findings) return false;

  Report report{host_, operation_, duty.part, box, {}, record.state(), *answer.findings, stubbed};
  report.revision = record.revision;
  if (previous) report.resumed_at = previous->resumed_at;
  const bool is_new_phase = !previous || previous->findings.phase != report.findings.phase;
  // The report then shows an app that serves, or a fleet entry that has let go of it.
  if (record.move && (answer.released ? answer.again || is_new_phase : answer.findings->held))
    keeper_.turn(task, Keeper::Extent::start_only);
  if (record.move && answer.released && !report.resumed_at) report.resumed_at = keeper_.healthy_since();
  if (is_new_phase)
    task.log(Level::info, text("{}: {} is {} in {}", host_, duty.part, report.findings.phase, operation_));
  if (is_new_phase) station_.heartbeat.mark_stale();
  held_up_ = held_up_ || !report.findings.reason.empty();
  failed_ = failed_ || report.findings.phase == Phase::failed;
  TRY(publish(task, report));

  if (is_new_phase && report.findings.phase == Phase::opened) {
    station_.courier.after_open(moment_of(record, TRY(request_for(task, record)).instance, box));
  }
  if (answer.proposal) TRY(propose(task, record, duty.part, *answer.proposal));
  return answer.again || answer.proposal;
}

Status RoleRunner::publish(Task& task, Report report) {
  TRY(station_.heartbeat.flush());
  const std::optional<Report> previous = stored_[report.role];
  // If the write is in doubt, the next pass reads what the store really has.
  stored_.erase(report.role);
  report.at = task.now();
  TRY(put_object(task, keys::report(host_, operation_, name_of(report.role), report.box), report));
  stored_[report.role] = report;
  if (!previous || previous->revision != report.revision ||
      encode(previous->findings) != encode(report.findings)) {
    bump_serial(task);
  }
  return {};
}

Status RoleRunner::propose(Task& task, const Record& record, Part part, const Proposal& proposal) {
  if (!record.move) return failure(Code::forbidden, "the {} proposed a step with no move in flight", part);
  Transition transition{proposal.step, enum_named<Actor>(name_of(part)).value(), record.incarnation,
                        *record.move,  station_.config.box.name.str(),           task.now()};
  transition.move.seal = proposal.seal;
  Result<Record> next = record;
  const auto with_step = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    next = after(TRY(existing(present, host_)), transition);
    return next ? std::optional(*next) : std::nullopt;
  };
  if (const Refusable<Record> written = change_record(task, host_, with_step); !written) {
    return caused_by(waiting(Code::unavailable, "{}", written.error().error), written.error().cause);
  }
  // The loser of a race leaves no trace, and decides again.
  if (failed_with(next, Code::conflict)) return {};
  station_.courier.log_event(TRY(std::move(next)).history.back());
  return {};
}

Status RoleRunner::forget_reports(Task& task, const std::string& operation) const {
  if (operation.empty()) return {};
  const BoxName& box = station_.config.box.name;
  for (const std::string_view part : names_of<Part>()) {
    TRY(task.call(hooks::store_remove, keys::report(host_, operation, part, box)));
  }
  TRY(task.call(hooks::store_remove, keys::progress(host_, operation, box)));
  return {};
}

}  // namespace rehome
