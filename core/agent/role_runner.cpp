#include "core/agent/role_runner.h"

#include <algorithm>
#include <thread>

#include "core/agent/placement.h"
#include "core/agent/store_interceptors.h"
#include "core/agent/stub_safety.h"
#include "core/agent/wiring_note.h"
#include "core/host/arming.h"
#include "core/notify/rules.h"
#include "core/protocol/evidence.h"
#include "core/protocol/records.h"
#include "core/protocol/stub_rules.h"
#include "sdk/internal/box/parking.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

constexpr int most_steps = 32;
constexpr Duration pace_in_a_move = 2s;
constexpr Duration rest_after_idle_turn = 100ms;

// Whether this box's roles work while the app serves and the supervisor runs, and so without the host's lock.
bool works_beside_app(const Record& record, const BoxName& box) {
  return !record.move || (record.state() == State::preparing && record.move->source == box);
}

// Whether this is one of the moves of sleeping instances that a drain runs together.
bool is_one_of_many(const Record& record) { return record.move && record.move->shares_trial; }

// Returns the versions of the other box's reports, as one string.
Result<std::string> versions_of_other_reports(Task& task, const Record& record, const BoxName& box) {
  const Move& move = record.move.value();
  std::string versions;
  for (const auto& [part, reporter] :
       {std::pair{Part::source, move.source}, {Part::sealer, move.source}, {Part::target, move.target}}) {
    if (reporter == box) continue;
    const ObjectAddress address = keys::report(record.host, move.id.str(), name_of(part), reporter);
    versions += TRY(get_bytes(task, address)).value_or(StoredBytes()).version + " ";
  }
  return versions;
}

// Returns the findings for a role whose call failed. It keeps its phase unless the error is final, and claims
// nothing new.
Findings findings_after(const Error& error, const AssignedRole& assigned, const Record& record,
                        const Report* previous) {
  constexpr std::array first_phases{Phase::stopping, Phase::sealing, Phase::preparing};
  Findings findings{first_phases.at(static_cast<size_t>(assigned.part)), error.reason};
  if (record.state() == State::preparing) findings.phase = Phase::preparing;
  if (previous != nullptr && previous->findings.phase != Phase::failed)
    findings.phase = previous->findings.phase;
  // No gate reads items after open, and they are not checked again.
  if (previous != nullptr && previous->findings.cleared_to_open) findings.items = previous->findings.items;
  if (error.outcome == Outcome::fail) findings.phase = Phase::failed;
  return findings;
}

// A role releases its hold in one call and routes requests to the app in the next. If a turn ended between
// the two, the app has yet to be started.
bool may_be_about_to_route(const Record& record, const std::vector<Report>& reports) {
  const auto has_routed = [](const Report& report) {
    const Phase phase = report.findings.phase;
    return report.role != Part::sealer &&
           (phase == Phase::opened || phase == Phase::reverted || phase == Phase::recovered);
  };
  return properties(record.state()).is_decided() && std::ranges::none_of(reports, has_routed);
}

}  // namespace

RoleRunner::RoleRunner(AgentServices& services, const HostName& host, InstanceSupervisor& supervisor)
    : services_(services),
      box_(services.box.name),
      host_(host),
      supervisor_(supervisor),
      cursor_(host),
      reporter_(services, host),
      caller_(services, host),
      driver_(services, cursor_, reporter_),
      cut_(services, supervisor, cursor_, reporter_, caller_, driver_, lock_) {}

Duration RoleRunner::turn(Task& task) {
  const Stopwatch clock;
  has_begun_turn_ = false;
  task.bound_store_calls(&cut_.store_deadline());
  if (has_nothing_new(task)) {
    // The prompts that come meanwhile then make one turn, instead of one each.
    std::this_thread::sleep_for(std::min(rest_after_idle_turn, next_turn_.left()));
    return next_turn_.left();
  }
  Result<Next> next = Next::read;
  for (int steps = 0; next && *next != Next::rest && steps < most_steps; ++steps) next = step(task, *next);
  // Even a cancelled turn publishes what it has done.
  Task uninterrupted(task.wiring());
  uninterrupted.bound_store_calls(&cut_.store_deadline());
  if (const Status told = driver_.write(task).and_then([&] { return reporter_.flush(uninterrupted); });
      !told && next)
    next = Failure(told.error());
  services_.progress.close(host_);
  if (next) {
    cut_.end_outage();
    supervisor_.note_move_goes_on();
  } else if (!failed_with(next, Code::cancelled)) {
    task.log(Level::warning, text("{}: {}", host_, next.error()));
    if (const Status served = cut_.serve_without_store(task); !served)
      task.log(Level::warning, text("{}: {}", host_, served.error()));
    supervisor_.note_move_is_blocked(uninterrupted, next.error(), clock.elapsed());
  }
  cut_.store_deadline().begin_anew();
  lock_.reset();
  const bool was_cut_short = !next || *next != Next::rest;
  const Duration wait = time_to_next_turn(task, was_cut_short, clock.elapsed());
  next_turn_ = was_cut_short ? Deadline() : Deadline(wait);
  return wait;
}

// Each change in the store prompts every move, so the work of many moves at once would grow with the square
// of their number. Such a move first looks whether the change is its own.
bool RoleRunner::has_nothing_new(Task& task) {
  const std::optional<Record>& known = cursor_.record();
  const std::optional<std::string> before = std::exchange(seen_, std::nullopt);
  if (!known || !is_one_of_many(*known) || is_in_pause(*known, box_) || awaits_cut(*known, box_))
    return false;
  const Result<std::string> reports = versions_of_other_reports(task, *known, box_);
  if (!reports) return false;
  seen_ = text("{} {}", task.wiring().serial(), *reports);
  if (seen_ != before || next_turn_.passed()) return false;
  const std::optional<Record> record = read_record(task, host_).value_or(std::nullopt);
  return record && record->revision == acted_on_;
}

// A turn that took long is repeated less often, but often enough to keep the reports fresh.
Duration RoleRunner::time_to_next_turn(const Task& task, bool was_cut_short, Duration spent) {
  Duration longest = std::min({task.wiring().config().moves.heartbeat, come_back_, cut_.time_to_outage()});
  if (active_ && cursor_.record() && cursor_.record()->move)
    longest = std::min(longest, std::max(100ms, std::min(driver_.time_left(task), cut_.time_to_stall(task))));
  if (was_cut_short || held_up_)
    return std::min(longest, std::max(retries_.next(), failed_ ? 2 * spent : 0ms));
  retries_.reset();
  if (!active_) return Task::no_deadline;
  return cursor_.record()->move ? std::min(longest, std::max(pace_in_a_move, 10 * spent)) : longest;
}

Result<RoleRunner::Next> RoleRunner::step(Task& task, Next how) {
  TRY(task.check_not_cancelled());
  active_ = held_up_ = failed_ = false;
  come_back_ = Task::no_deadline;
  if (how == Next::read) TRY(driver_.write(task));
  TRY(load_record(task, how == Next::read));
  if (!cursor_.record()) return Next::rest;
  const Record record = *cursor_.record();
  task.set_subject({host_.str(), record.app.str(), record.move ? record.move->id.str() : ""});
  const std::vector<AssignedRole> roles = assigned_roles(record, box_);
  TRY(reporter_.switch_to(task, roles.empty() ? "" : operation_of(record), is_one_of_many(record)));
  acted_on_ = record.revision;
  active_ = !roles.empty();
  if (properties(record.state()).is_before_stop()) cut_.forget_resumption();
  if (!active_) TRY(settled_);
  if (!active_) return Next::rest;
  if (record.move) keep_wiring_note(task, joined_ = record.move->id);
  if (record.move && TRY(driver_.enforce_limits(task))) return Next::go_on;
  if (TRY(cut_.give_up_if_stalled(task, record))) return Next::go_on;
  if (awaits_cut(record, box_)) {
    if (TRY(cut_.await_hand_over(task, record, pace_in_a_move))) return Next::go_on;
    come_back_ = 0ms;
    return Next::rest;
  }
  TRY(cut_.serve_after_postponement(task, record));
  return call_roles(task, record, roles);
}

Result<RoleRunner::Next> RoleRunner::call_roles(Task& task, const Record& record,
                                                const std::vector<AssignedRole>& roles) {
  services_.progress.open(record, is_in_pause(record, box_) ? &cut_.store_deadline() : nullptr);
  if (!std::exchange(has_begun_turn_, true) && record.holder == box_ &&
      may_be_about_to_route(record, reporter_.newest())) {
    supervisor_.turn(task, InstanceSupervisor::Extent::start_only);
    TRY(task.check_not_cancelled());
  }
  Next next = Next::rest;
  for (const AssignedRole& assigned : roles) {
    if (cut_.skips(assigned.part)) continue;
    next = std::max(next, TRY(perform(task, record, assigned)));
    if (next == Next::go_on) break;
  }
  return next;
}

// Reads the record if `read` is set, takes the host's lock if the work needs it, and cleans up after earlier
// moves. Rounds that are sent ahead run beside the supervisor. All other work takes the lock, and so waits
// for a timer that is firing.
Status RoleRunner::load_record(Task& task, bool read) {
  if (read) TRY(cursor_.read(task));
  if (!cursor_.record()) return {};
  cut_.follow(task, *cursor_.record());
  if (!is_in_pause(*cursor_.record(), box_)) services_.progress.close(host_);
  const bool has_old_journals = !TRY(caller_.old_journals(*cursor_.record())).empty();
  if (!lock_ && (has_old_journals || !works_beside_app(*cursor_.record(), box_))) {
    lock_.emplace(TRY(services_.disk.lock_host(host_)));
    TRY(cursor_.read(task));
    if (!cursor_.record()) return {};
  }
  announce_close(*cursor_.record());
  settled_ = lock_ ? settle_old_journals(task).and_then([&] { return end_earlier_stay(task); }) : Status();
  if (const Status retired = retire_wiring_notes(services_.disk, host_, operation_of(*cursor_.record()));
      !retired) {
    task.log(Level::warning, text("{}: {}", host_, retired.error()));
    held_up_ = true;
  }
  if (works_beside_app(*cursor_.record(), box_)) lock_.reset();
  return {};
}

// Pages about a move that went back, whoever closed it and however long ago. The move's wiring note is
// removed only after this has run.
void RoleRunner::announce_close(const Record& record) {
  const std::optional<InstanceAlert> alert = undone_move_alert(record, box_);
  if (!alert) return;
  const MoveId& move = record.last.value().id;
  if (joined_ == move || has_wiring_note(services_.disk, host_, move)) services_.paging.raise(*alert);
  if (joined_ == move) joined_ = {};
}

// The note is for people to read, so a failure to write it does not hold up the move.
void RoleRunner::keep_wiring_note(Task& task, const MoveId& move) {
  const std::pair wanted{move, services_.reloads.load()};
  if (wanted == noted_) return;
  const Status noted = note_wiring(task, services_.disk, host_, move);
  if (!noted) task.log(Level::warning, text("{}: the wiring is not noted: {}", host_, noted.error()));
  // A turn that began before the last reload has not noted the newest.
  if (noted && &task.wiring() == services_.wiring.current().get()) noted_ = wanted;
}

Status RoleRunner::settle_old_journals(Task& task) {
  const Record& record = cursor_.record().value();
  const std::vector<RoleCaller::OldJournal> journals = TRY(caller_.old_journals(record));
  if (journals.empty()) return {};
  TRY(reporter_.flush(task));
  driver_.clean_up_last_move(task, record);
  for (const RoleCaller::OldJournal& old : journals) {
    const Status settled = reporter_.remove_reports(task, old.operation).and_then([&] {
      return caller_.settle(task, record, old);
    });
    // A lane has only staged copies, and its store may be gone for good, so it must not block a later move.
    if (!is_lane_id(old.operation)) TRY(settled);
    held_up_ = held_up_ || !settled;
  }
  return {};
}

// Retires an old copy of the instance, which a lost box may still have when it returns during a later move.
// The supervisor would retire it too, but not once a role holds the row.
Status RoleRunner::end_earlier_stay(Task& task) {
  const Record& record = cursor_.record().value();
  if (!record.move || record.holder == box_ || record.move->source == box_) return {};
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
  if (!row || !row->hold.empty()) return {};
  task.log(Level::info, text("{}: the copy of an earlier stay is stopped and parked", host_));
  return retire_instance(task, task.wiring().config(), services_.disk_id, *row);
}

// One pass of one role: calls it within the move's deadline, reports its findings, and takes any transition
// that follows.
Result<RoleRunner::Next> RoleRunner::perform(Task& task, const Record& record, const AssignedRole& assigned) {
  RoleRequest request = TRY(caller_.request_for(task, record));
  Task bounded(task, record.move ? driver_.time_left(task) : Task::no_deadline);
  ReadAhead read_ahead(bounded);
  const bool app_serves = properties(record.state()).is_before_stop();
  bounded.intercept_with(app_serves ? static_cast<Interceptor&>(services_.throttle) : read_ahead);
  std::optional<KeepOwnSchedule> own_schedule;
  if (record.state() == State::rolling_back)
    bounded.intercept_with(own_schedule.emplace(*record.move, read_ahead));
  const RoleAnswer answer = TRY(answer_of(bounded, assigned, request));
  TRY(task.check_not_cancelled());
  if (!bounded.check_not_cancelled()) return Next::read;
  for (const Alert& alert : answer.alerts) services_.paging.raise_for_role(alert_for(record, alert));
  if (!answer.findings && answer.proposal)
    return failure(Code::forbidden, "the {} proposed a step without findings to report", assigned.part);
  if (!answer.findings) return Next::rest;

  Report report{host_,      reporter_.operation(), assigned.part,    box_,
                task.now(), record.state(),        *answer.findings, bounded.stubbed_answers() > 0};
  report.revision = record.revision;
  report_on(task, request, answer, report);
  TRY(task.check_not_cancelled());
  held_up_ = held_up_ || !report.findings.reason.empty();
  failed_ = failed_ || report.findings.phase == Phase::failed;
  come_back_ = std::min(come_back_, answer.come_back.value_or(come_back_));
  if (!is_in_pause(record, box_)) TRY(reporter_.flush(task));

  if (!record.move && answer.proposal)
    return failure(Code::forbidden, "the {} proposed a step with no move in flight", assigned.part);
  if (record.move && TRY(advance(task, report, answer.proposal))) return Next::go_on;
  return answer.again || cut_.has_silent_store(task, record) ? Next::read : Next::rest;
}

// Calls the role. Its errors become its findings, so an error that is returned is the agent's own.
Result<RoleAnswer> RoleRunner::answer_of(Task& task, const AssignedRole& assigned, RoleRequest& request) {
  const Record& record = request.record;
  request.stored_report = TRY(reporter_.stored(task, assigned.part));
  request.reports = reporter_.newest();
  if (record.state() == State::preparing && assigned.part != Part::target) {
    const std::optional<Report> other =
        TRY(read_report(task, host_, reporter_.operation(), Part::target, record.move->target));
    if (other) request.reports.push_back(*other);
  }
  const Report* previous = find_report(request.reports, assigned.part, box_);
  if (is_stuck_on(record, box_)) return previous != nullptr ? RoleAnswer{previous->findings} : RoleAnswer{};
  // A box joins no move before it has cleaned up after the last one, and its report says why it has not.
  const Status ready = settled_ ? allow_for_stubs(task, record, assigned, previous)
                                : waiting(Code::other, "{}", settled_.error().reason);
  const Result<RoleAnswer> asked = ready.and_then([&] { return caller_.ask(task, *assigned.hook, request); });
  return asked ? *asked : RoleAnswer{findings_after(asked.error(), assigned, record, previous)};
}

// Runs before the two steps that a stub makes costly: an offline move's stop, and the target's opening, after
// which the source's row and the lane are deleted.
Status RoleRunner::allow_for_stubs(Task& task, const Record& record, const AssignedRole& assigned,
                                   const Report* previous) {
  if (record.state() == State::open && assigned.part == Part::target && previous != nullptr &&
      previous->findings.phase != Phase::opened)
    return save_restore_script(task, record, *previous);
  if (record.state() != State::stopping || record.move->mode != Mode::offline ||
      record.move->source != box_ || record.move->is_lost(box_))
    return {};
  const bool has_begun =
      TRY(is_present(services_.disk.journal(host_, record.move->id.str(), hooks::source.name)));
  return has_begun ? Status() : check_stubs_allow_move(task, record);
}

// Completes the report and buffers it. If the role has held or released the instance, the supervisor gets a
// turn first.
void RoleRunner::report_on(Task& task, const RoleRequest& request, const RoleAnswer& answer, Report& report) {
  const Record& record = request.record;
  const Report* previous = find_report(request.reports, report.role, box_);
  const Phase phase = report.findings.phase;
  const bool is_new_phase = previous == nullptr || previous->findings.phase != phase;
  if (previous != nullptr) {
    report.resumed_at = previous->resumed_at;
    if (!report.findings.paused_at) report.findings.paused_at = previous->findings.paused_at;
    report.stubs = previous->stubs;
  }
  add_stubs(report.stubs, stubs_for_app(stubs_of(task.wiring()), record.app));
  if (record.move && phase == Phase::opened) {
    if (const auto script = saved_restore_script(task, record)) report.findings.left.push_back(*script);
  }
  if (report.role == Part::target && properties(record.state()).target_may_have_run) {
    report.parks_at = Parking(task, services_.disk, request.instance, record.move->id.str() + "-rolled-back")
                          .place_of(request.instance.dir);
  }
  // By the time the report is read, the app then serves, or the fleet entry no longer lists it.
  if (record.move && (answer.released ? answer.again || is_new_phase : answer.findings->held))
    supervisor_.turn(task, InstanceSupervisor::Extent::start_only);
  if (!report.resumed_at) report.resumed_at = answer.resumed_at;
  if (record.move && answer.released && !report.resumed_at)
    report.resumed_at =
        cut_.resumed_without_store() ? cut_.resumed_without_store() : supervisor_.healthy_since();
  reporter_.add(report);
  if (!is_new_phase) return;
  task.log(Level::info, text("{}: {} is {} in {}", host_, report.role, phase, report.operation));
  if (phase == Phase::opened || phase == Phase::recovered) {
    // This comes before the report is stored, so after a crash the phase is new again.
    services_.notices.add(task, phase == Phase::opened ? hooks::after_open : hooks::after_rollback,
                          moment_of(record, request.instance, box_));
  }
}

// Takes the transition that follows from a role's pass, and returns whether there was one.
Result<bool> RoleRunner::advance(Task& task, const Report& report, const std::optional<Proposal>& proposal) {
  const Record& record = cursor_.record().value();
  if (report.findings.phase == Phase::failed && aborts_on_failure(record.move.value(), box_)) {
    TRY(driver_.abort(task, text("on box {}, {}", report.box, report.findings.reason)));
    return true;
  }
  const Actor actor = enum_named<Actor>(name_of(report.role)).value();
  return LiveCut::has_next_step(record) ? cut_.advance(task, actor, proposal)
                                        : driver_.advance(task, actor, proposal);
}

}  // namespace rehome
