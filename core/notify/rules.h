// The core's own rules: what the record says should be paged, and when a cause has ended.
#pragma once

#include "core/notify/firing.h"

namespace rehome {

constexpr const char* start_check_rule = "start-check";
constexpr const char* move_blocked_rule = "move-blocked";
constexpr const char* app_unhealthy_rule = "app-unhealthy";
constexpr const char* app_crashing_rule = "app-crashing";
constexpr const char* standby_overdue_rule = "standby-overdue";

// For the record's move.
InstanceAlert alert_for(const Record& record, Alert alert);
// The record's move must be stuck.
InstanceAlert stuck_alert(const Record& record);
// Of a stuck mark that a box made, which has since been declared lost.
std::optional<InstanceAlert> stuck_alert_of_lost_box(const Record& record);
// It counts towards the move in flight, or else the one that last placed the instance.
InstanceAlert start_check_alert(const Record& record, const std::string& refusal);
// Nothing unless the last move went back, and `box` is the one to say so.
std::optional<InstanceAlert> undone_move_alert(const Record& record, const BoxName& box);

// By a record that was read after the firing. Nothing stands for a host that has none.
bool shows_move_of(const std::optional<Record>& record, const Firing& firing);
bool cause_has_ended(const std::optional<Record>& record, const Firing& firing);

}  // namespace rehome
