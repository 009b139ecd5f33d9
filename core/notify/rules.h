// The paging rules of the core: the alerts that follow from a record, and when their cause has ended. The
// agent raises these alerts, and roles add their own. All functions are pure.
#pragma once

#include "core/notify/firing.h"

namespace rehome {

// The names of the rules, which operators see in pages. docs/paging.md describes each one.
constexpr const char* start_check_rule = "start-check";
constexpr const char* move_blocked_rule = "move-blocked";
constexpr const char* app_unhealthy_rule = "app-unhealthy";
constexpr const char* app_crashing_rule = "app-crashing";
constexpr const char* upgrade_failed_rule = "upgrade-failed";
constexpr const char* wake_failed_rule = "wake-failed";
constexpr const char* standby_overdue_rule = "standby-overdue";

// Attaches `alert` to the record's host, and to its move if one is in flight.
InstanceAlert alert_for(const Record& record, Alert alert);

// Returns the incident for a stuck move. It fires anew after each resolution that leaves the move stuck
// again. Requires a stuck move.
InstanceAlert stuck_alert(const Record& record);

// If a box marked the move as stuck and has since been declared lost, returns the incident that it raised.
// That box cannot resolve the incident, so the caller does. Requires a move in flight.
std::optional<InstanceAlert> stuck_alert_of_lost_box(const Record& record);

// Returns the incident for an app that the start check refuses to start. It is attached to the move in
// flight, or else to the last move.
InstanceAlert start_check_alert(const Record& record, const std::string& refusal);

// Returns the warning that the last move was aborted or rolled back. Only one box sends it: the source, or
// the target if the source is lost. Returns nothing for any other `box`, and if the last move succeeded.
std::optional<InstanceAlert> undone_move_alert(const Record& record, const BoxName& box);

// Returns whether the firing's move is still in flight. `record` must have been read after the firing was
// made. It is empty if the host has no record.
bool shows_move_of(const std::optional<Record>& record, const Firing& firing);

// Returns whether the record shows that the incident can be resolved. The same precondition applies.
bool cause_has_ended(const std::optional<Record>& record, const Firing& firing);

}  // namespace rehome
