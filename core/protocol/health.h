// Decides how an instance is doing, and what an operator should do about it. `rehome status`, `rehome
// instance list` and the console all show this one model. Everything here is pure.
//
// The structs are printed as JSON, and scripts rely on the field names. docs/openapi.json describes them.
#pragma once

#include "core/protocol/evidence.h"

namespace rehome {

// `unhealthy` means that the app fails its check, keeps exiting or cannot start. `paused` means that a live
// move has stopped it for a moment, and `down` that a move keeps it stopped for longer. `unknown` means that
// the box which would know is not heard from. `asleep` and `evicted` are as in Serving, and are healthy.
REHOME_ENUM(HealthState, healthy, asleep, evicted, starting, restarting, upgrading, paused, stopping, stopped,
            unhealthy, down, unknown)

// An error means that an app or its data is at risk now. A warning is worth knowing, and can wait.
REHOME_ENUM(Severity, warning, error)
REHOME_ENUM(ProblemKind, box_silent, box_ended, box_late, unreadable, move_stuck, move_failed, app_down,
            app_unhealthy, move_waits, standby_overdue, pages_pending, writes_dropped, move_went_back,
            restart_failed)

// Something that an operator should look at.
struct Problem {
  Severity severity = Severity::error;
  ProblemKind kind = ProblemKind::app_unhealthy;
  std::optional<HostName> host;  // Unset if it is about a box.
  std::optional<BoxName> box;    // Unset if it is about an instance.
  std::string summary;
  std::string command;            // What to run about it.
  std::optional<BoxName> run_on;  // Set if the command works only on that box.
  REHOME_FIELDS(severity, kind, host, box, summary, command, run_on)
};

struct MoveSummary {
  Mode mode = Mode::offline;
  BoxName source;
  BoxName target;
  Duration age_ms = 0ms;
  bool failed = false;
  std::string waiting;  // Both as in View.
  REHOME_FIELDS(mode, source, target, age_ms, failed, waiting)
};

struct InstanceStatus {
  HostName host;
  AppName app;
  BoxName box;  // The holder.
  Region region;
  Wish wanted = Wish::running;
  State move_state = State::none;
  bool stuck = false;
  std::optional<MoveSummary> move;
  HealthState health = HealthState::unknown;
  std::string reason;  // Why it is unhealthy, down or unknown.
  int64_t restarts = 0;
  std::string last_exit;
  std::optional<Time> last_exit_at;
  std::optional<int64_t> bytes;  // Unset while a move holds it, and until it has been measured.
  // The age of the standby copy that its holder last published, which can be a heartbeat behind.
  std::optional<Duration> standby_age_ms;
  bool standby_overdue = false;
  std::vector<Problem> problems;  // The most urgent first. Those of its box are not among them.
  REHOME_FIELDS(host, app, box, region, wanted, move_state, stuck, move, health, reason, restarts, last_exit,
                last_exit_at, bytes, standby_age_ms, standby_overdue, problems)

  // Whether it has a problem, or may have one that its box cannot report.
  bool needs_attention() const { return !problems.empty() || health == HealthState::unknown; }
};

// Returns the status of any instance, given the evidence about it.
InstanceStatus instance_status(const Evidence& evidence);

// The same for an instance with no move in flight, which needs no reports and no copy of the fleet.
InstanceStatus instance_status(const Record& record, const Fleet& fleet, Time now, Duration silent_after);

// Formats an age in its largest whole unit, such as "40s", "3m", "5h" or "2d".
std::string short_age(Duration age);

}  // namespace rehome
