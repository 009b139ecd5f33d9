#include "core/protocol/health.h"

#include <algorithm>

#include "core/protocol/gates.h"
#include "core/protocol/served.h"
#include "core/protocol/status.h"
#include "core/protocol/transitions.h"
#include "sdk/cpp/hooks/upgrades.h"

namespace rehome {
namespace {

// A live move that has had the app stopped for this long is an outage, and no longer a pause.
constexpr Duration longest_pause = 10s;
// For this long, a restart that was asked for explains why the app is not healthy.
constexpr Duration restart_grace = 1min;
// A move or a restart that went wrong stays in the record until the next one, but is a warning only this
// long.
constexpr Duration warning_lifetime = 24h;

struct HealthVerdict {
  HealthState health = HealthState::unknown;
  std::string reason;
};

// Judges by what the holder's agent says, which covers every instance that no move holds.
HealthVerdict health_on_holder(const Record& record, const FleetEntry* holder, Time now,
                               Duration silent_after) {
  if (holder == nullptr) return {HealthState::unknown, text("box {} is not in the fleet", record.holder)};
  if (!holder->is_fresh(now, silent_after)) {
    return {HealthState::unknown, holder->signed_off ? text("the agent of box {} has ended", holder->box)
                                                     : text("box {} is silent", holder->box)};
  }
  const std::optional<ServedHost> served = find_served(*holder, record);
  const bool has_problem = served && !served->problem.empty();
  if (record.is_restarting() && !record.restart->order &&
      (!has_problem || now - record.restart->requested_at < restart_grace))
    return {record.restart->version.empty() ? HealthState::restarting : HealthState::upgrading};
  if (has_problem) return {HealthState::unhealthy, served->problem};
  const bool is_running = served && served->running;
  if (record.wish == Wish::running && served && served->asleep)
    return {record.eviction ? HealthState::evicted : HealthState::asleep};
  if (record.wish == Wish::running) return {is_running ? HealthState::healthy : HealthState::starting};
  return {is_running ? HealthState::stopping : HealthState::stopped};
}

bool has_paused_too_long(const Evidence& evidence) {
  Time since = evidence.move().started_at;
  for (const Event& event : evidence.record.history) {
    if (event.to == State::stopping) since = event.at;
  }
  return evidence.now - since >= longest_pause;
}

// Judges an instance that its holder's entry does not show as running, because a move may hold it.
HealthVerdict health_in_move(const Evidence& evidence) {
  const Move& move = evidence.move();
  const Report* target = evidence.report(Part::target, move.target);
  const bool has_served =
      target != nullptr && target->resumed_at &&
      (target->findings.phase == Phase::probing || target->findings.phase == Phase::opened);
  if (move.state == State::rolling_back && !move.rollback->recovered) {
    if (has_served && !move.is_lost(move.target))
      return {HealthState::unknown, text("box {} has not yet said that it has stopped the app", move.target)};
    return {HealthState::down, text("the rollback has not yet brought the data back to {}", move.source)};
  }
  if (!properties(move.state).app_may_run()) {
    if (move.mode == Mode::live && !has_paused_too_long(evidence)) return {HealthState::paused};
    return {HealthState::down, text("its move to {} has it stopped, in state {}", move.target, move.state)};
  }
  if (!properties(move.state).target_holds() || target == nullptr) return {HealthState::starting};
  if (target->findings.phase == Phase::failed) return {HealthState::down, target->findings.reason};
  if (target->findings.asleep) return {HealthState::asleep};
  // While it probes, the move checks the app's health itself, and goes back at the first failure.
  const bool is_probed = move.mode == Mode::live && has_served &&
                         evidence.fleet.find(evidence.record.holder)->served(evidence.record.host) == nullptr;
  return {is_probed ? HealthState::healthy : HealthState::starting};
}

// Fills in all that the record and the holder's fleet entry say, but no problems.
InstanceStatus status_on_holder(const Record& record, const Fleet& fleet, Time now, Duration silent_after) {
  InstanceStatus status{record.host,
                        record.app,
                        record.holder,
                        record.region,
                        record.wish,
                        record.state(),
                        record.move && record.move->stuck};
  const FleetEntry* holder = fleet.find(record.holder);
  HealthVerdict verdict = health_on_holder(record, holder, now, silent_after);
  status.health = verdict.health;
  status.reason = std::move(verdict.reason);
  if (record.eviction) status.bytes = record.eviction->bytes;
  if (holder == nullptr) return status;
  bool is_asleep = false;
  if (const ServedHost* served = entry_for(holder->hosts, record.host)) {
    status.restarts = served->restarts;
    status.last_exit = served->last_exit;
    status.last_exit_at = served->last_exit_at;
    is_asleep = served->asleep;
    if (served->bytes > 0) status.bytes = served->bytes;
  }
  if (const FleetStandby* copy = entry_for(holder->standby, record.host)) {
    // Nothing writes to an instance while it sleeps, so its copy does not age.
    if (copy->at) status.standby_age_ms = is_asleep && !copy->overdue ? 0ms : std::max(0ms, now - *copy->at);
    status.standby_overdue = copy->overdue && !record.move;
  }
  return status;
}

Problem problem_of(const HostName& host, Severity severity, ProblemKind kind, std::string summary,
                   std::string command, std::optional<BoxName> run_on = std::nullopt) {
  return {severity, kind, host, std::nullopt, std::move(summary), std::move(command), std::move(run_on)};
}

std::string cause_of_failure(const View& view) {
  const auto failed = std::ranges::find(view.reports, Phase::failed, &ReportView::phase);
  return failed != view.reports.end() ? text("on box {}, {}", failed->box, failed->reason) : view.waiting;
}

// Returns the one thing that most holds the move up, if it needs an operator.
std::optional<Problem> problem_of_move(const InstanceStatus& status, const View& view) {
  const HostName& host = status.host;
  const std::string follow = text("rehome move follow {}", host);
  if (view.stuck) {
    return problem_of(host, Severity::error, ProblemKind::move_stuck,
                      text("its move is stuck, and all data is kept: {}", *view.stuck),
                      text("rehome move resolve {} --retry", host));
  }
  if (view.failed) {
    return problem_of(host, Severity::error, ProblemKind::move_failed,
                      text("its move cannot go on until this is mended: {}", cause_of_failure(view)), follow);
  }
  const bool awaits_operator =
      !view.next.empty() && view.waiting.empty() && (view.mode == Mode::offline || !view.lost.empty());
  const std::string waiting = awaits_operator ? text("the move waits for `{}`", view.next) : view.waiting;
  const bool is_unaccounted_for = status.health == HealthState::unknown && view.state == State::rolling_back;
  if (status.health == HealthState::down || is_unaccounted_for) {
    return problem_of(host, Severity::error, ProblemKind::app_down,
                      text("the app {} down in its move to {}{}{}", is_unaccounted_for ? "may be" : "is",
                           *view.target, waiting.empty() ? "" : ": ", waiting),
                      follow);
  }
  if (!awaits_operator) return std::nullopt;
  const char* which = properties(view.state).goes_back() ? "aborted move" : "move";
  return problem_of(
      host, Severity::warning, ProblemKind::move_waits,
      text("its {} to {} stays in flight until it is given `{}`", which, *view.target, view.next), follow);
}

// Returns whether the last move went back because of a failure, and not because an operator aborted it.
bool has_gone_back_by_itself(const Record& record, const Fleet& fleet) {
  return std::ranges::any_of(record.history, [&](const Event& event) {
    const Result<BoxName> box = BoxName::parse(event.by);
    return event.step == Step::abort && box && fleet.find(*box) != nullptr;
  });
}

// A later move does not end this, since the writes are still to be looked at.
std::optional<Problem> problem_of_dropped_writes(const Record& record, Time now) {
  std::optional<Problem> newest;
  for (const PastMove& move : record.recent) {
    if (!move.dropped || now - move.ended_at >= warning_lifetime) continue;
    newest =
        problem_of(record.host, Severity::warning, ProblemKind::writes_dropped,
                   describe_dropped(*move.dropped), text("rehome prune {}", record.host), move.dropped->box);
  }
  return newest;
}

std::optional<Problem> problem_of_last_move(const Record& record, const Fleet& fleet, Time now) {
  if (record.move || !record.last || now - record.last->ended_at >= warning_lifetime) return std::nullopt;
  const LastMove& last = *record.last;
  if (last.outcome == MoveOutcome::done || last.dropped || !has_gone_back_by_itself(record, fleet))
    return std::nullopt;
  return problem_of(
      record.host, Severity::warning, ProblemKind::move_went_back,
      text("its move to {} failed, and it is back on {}: {}", last.target, last.source, last.reason),
      text("rehome move run {} --to {} --dry-run", record.host, last.target));
}

std::optional<Problem> problem_of_restart(const Record& record, Time now) {
  if (!record.restart || now - record.restart->requested_at >= warning_lifetime) return std::nullopt;
  const Restart& restart = *record.restart;
  // A failed wake shows in the instance's health, and an instance that stays awake is no problem.
  if (restart.order) return std::nullopt;
  const bool is_undone = restart.outcome == RestartOutcome::undone;
  if (!is_undone && restart.outcome != RestartOutcome::failed) return std::nullopt;
  std::string what = restart.version.empty() ? "restart" : "upgrade";
  if (!restart.version.empty() && restart.version != channels_build) what += " to " + restart.version;
  return problem_of(record.host, Severity::warning, ProblemKind::restart_failed,
                    text("its {} {}: {}", what, is_undone ? "was undone" : "failed", restart.reason),
                    text("rehome logs {}", record.host), record.holder);
}

// Adds the problems that do not depend on a move in flight, and puts errors first.
void add_own_problems(InstanceStatus& status, const Record& record, const Fleet& fleet, Time now) {
  const HostName& host = status.host;
  if (status.health == HealthState::unhealthy) {
    const std::string restarts = status.restarts > 0 ? text("; restarts so far: {}", status.restarts) : "";
    status.problems.push_back(problem_of(host, Severity::error, ProblemKind::app_unhealthy,
                                         status.reason + restarts, text("rehome logs {}", host), status.box));
  }
  if (status.standby_overdue && status.health != HealthState::unknown) {
    status.problems.push_back(
        problem_of(host, Severity::error, ProblemKind::standby_overdue,
                   status.standby_age_ms
                       ? text("its standby copy is overdue, and {} old", short_age(*status.standby_age_ms))
                       : "its standby copy is overdue, and none has been made since its agent started",
                   "journalctl -u rehome-agent -g standby", status.box));
  }
  for (const auto& past : {problem_of_dropped_writes(record, now), problem_of_last_move(record, fleet, now),
                           problem_of_restart(record, now)}) {
    if (past) status.problems.push_back(*past);
  }
  std::ranges::stable_sort(status.problems, std::greater(), &Problem::severity);
}

}  // namespace

InstanceStatus instance_status(const Record& record, const Fleet& fleet, Time now, Duration silent_after) {
  InstanceStatus status = status_on_holder(record, fleet, now, silent_after);
  add_own_problems(status, record, fleet, now);
  return status;
}

InstanceStatus instance_status(const Evidence& evidence) {
  const Record& record = evidence.record;
  InstanceStatus status = status_on_holder(record, evidence.fleet, evidence.now, evidence.silent_after);
  if (record.move) {
    const Move& move = *record.move;
    const View view = view_of(evidence);
    status.move = {move.mode,   move.source, move.target, std::max(0ms, evidence.now - move.started_at),
                   view.failed, view.waiting};
    // Past the stop, the record proves that the app runs nowhere, whatever the holder last published.
    const bool is_stopped = !properties(move.state).app_may_run() && move.state != State::stopping;
    if (record.wish == Wish::running && (status.health == HealthState::starting || is_stopped)) {
      HealthVerdict verdict = health_in_move(evidence);
      status.health = verdict.health;
      status.reason = std::move(verdict.reason);
    }
    // An app that does not stay up on the target fails its move too, but is one problem.
    const bool is_apps_fault = status.health == HealthState::unhealthy && is_app_down_on_target(evidence);
    if (const std::optional<Problem> problem = problem_of_move(status, view); problem && !is_apps_fault)
      status.problems.push_back(*problem);
  }
  add_own_problems(status, record, evidence.fleet, evidence.now);
  return status;
}

std::string short_age(Duration age) {
  if (age >= 48h) return text("{}d", age / 24h);
  if (age >= 2h) return text("{}h", age / 1h);
  return age >= 2min ? text("{}m", age / 1min) : text("{}s", std::max(age, 0ms) / 1s);
}

}  // namespace rehome
