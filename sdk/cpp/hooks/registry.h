// The registry: this box's rows and timers. Each call is one durable transaction, and may come from the
// agent and from commands at once. A call about a host with no row fails with Code::not_found unless it
// says otherwise; one that meets another operation's hold fails with Code::conflict.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/builds.h"

namespace rehome {

struct Row {
  HostName host;
  AppName app;
  Incarnation incarnation;
  int64_t port = 0;  // No two rows share one, except 0.
  Path dir;          // No two rows share one or nest, except an empty one.
  std::string hold;  // The operation that holds it, or empty.
  std::optional<Time> next_due;
  std::optional<Duration> replication;
  REHOME_FIELDS(host, app, incarnation, port, dir, hold, next_due, replication)
};

struct Timer {
  TimerName name;
  Duration every = 0ms;
  std::string post;
  Time due;
  REHOME_FIELDS(name, every, post, due)
  bool operator==(const Timer&) const = default;
};

struct HostRequest {
  HostName host;
  REHOME_FIELDS(host)
};

struct MaybeRow {
  std::optional<Row> row;
  REHOME_FIELDS(row)
};

struct Rows {
  std::vector<Row> rows;
  REHOME_FIELDS(rows)
};

struct EnsureRowRequest {
  HostName host;
  AppName app;
  Incarnation incarnation;
  PortRange
      ports;  // A row keeps a port that is in it, or else takes the lowest free one. Empty: any will do.
  Path dir;   // Empty: the row keeps its own.
  std::string hold;  // Empty: a new row is unheld, and one that is there keeps its hold.
  REHOME_FIELDS(host, app, incarnation, ports, dir, hold)
};

struct HoldRequest {
  HostName host;
  std::string operation;
  REHOME_FIELDS(host, operation)
};

struct HandOverRequest {
  HostName host;
  std::string from;
  std::string to;
  REHOME_FIELDS(host, from, to)
};

struct Timers {
  std::vector<Timer> timers;  // By name.
  REHOME_FIELDS(timers)
};

// In these three, `operation` is the row's hold: empty, or the move that is probing the app.
struct PutTimerRequest {
  HostName host;
  Timer timer;
  std::string operation;
  REHOME_FIELDS(host, timer, operation)
};

struct RemoveTimerRequest {
  HostName host;
  TimerName name;
  std::string operation;
  REHOME_FIELDS(host, name, operation)
};

struct RescheduleRequest {
  HostName host;
  TimerName name;
  Time from;
  Time to;
  std::string operation;
  REHOME_FIELDS(host, name, from, to, operation)
};

struct LoadTimersRequest {
  HostName host;
  std::string operation;
  std::vector<Timer> timers;
  REHOME_FIELDS(host, operation, timers)
};

struct NextDueRequest {
  HostName host;
  std::string operation;
  std::optional<Time> next_due;
  REHOME_FIELDS(host, operation, next_due)
};

struct ReplicationRequest {
  HostName host;
  std::string operation;  // The row's hold, which is empty for an unheld row.
  std::optional<Duration> replication;
  REHOME_FIELDS(host, operation, replication)
};

struct MaybeBuildCopy {
  std::optional<BuildCopy> copy;
  REHOME_FIELDS(copy)
};

namespace hooks {

inline constexpr Hook<HostRequest, MaybeRow> registry_row{"registry.row", trait::safety,
                                                          "Gives the host's row, or none."};
inline constexpr Hook<Nothing, Rows> registry_rows{"registry.rows", trait::safety,
                                                   "Gives every row, by host."};
inline constexpr Hook<EnsureRowRequest, Row> registry_ensure_row{
    "registry.ensure_row", trait::safety | trait::effect,
    "Creates or updates the row, with a port of the range and the given hold; conflict if it is another "
    "incarnation's, or if other rows have all the ports or the directory."};
inline constexpr Hook<HoldRequest> registry_hold{"registry.hold", trait::safety | trait::effect,
                                                 "Holds the row for an operation, unless another has it."};
inline constexpr Hook<HandOverRequest> registry_hand_over_hold{
    "registry.hand_over_hold", trait::safety | trait::effect,
    "Gives the row to one operation if the other holds it or none does; conflict if a third does."};
inline constexpr Hook<HoldRequest> registry_release_hold{
    "registry.release_hold", trait::safety | trait::effect,
    "Releases the operation's hold; a row that is not held is left as it is."};
inline constexpr Hook<HoldRequest> registry_delete_if_held{
    "registry.delete_if_held", trait::safety | trait::effect,
    "Deletes the row with its timers if the operation holds it; ok with no row, and conflict for any other."};
inline constexpr Hook<HostRequest, Timers> registry_timers{"registry.timers", trait::safety,
                                                           "Gives the host's timers."};
inline constexpr Hook<PutTimerRequest> registry_put_timer{
    "registry.put_timer", trait::safety | trait::effect,
    "Adds or replaces a timer of a row with the given hold, and updates its next due."};
inline constexpr Hook<RemoveTimerRequest> registry_remove_timer{
    "registry.remove_timer", trait::safety | trait::effect,
    "Removes a timer of a row with the given hold, and updates its next due; not_found if it has no such "
    "timer."};
inline constexpr Hook<RescheduleRequest> registry_reschedule_timer{
    "registry.reschedule_timer", trait::safety | trait::effect,
    "Moves a timer of a row with the given hold from one due time to another, and updates its next due; "
    "conflict if it "
    "has any other due time."};
inline constexpr Hook<LoadTimersRequest> registry_load_timers{
    "registry.load_timers", trait::safety | trait::effect,
    "Replaces all timers of a row that the operation holds, and leaves its next due."};
inline constexpr Hook<NextDueRequest> registry_set_next_due{
    "registry.set_next_due", trait::safety | trait::effect,
    "Sets the next due of a row that the operation holds."};
inline constexpr Hook<ReplicationRequest> registry_set_replication{
    "registry.set_replication", trait::safety | trait::effect,
    "Sets the replication interval of a row with the given hold."};

inline constexpr Hook<HostRequest, MaybeBuildCopy> registry_build_copy{
    "registry.build_copy", trait::safety, "Gives the row's copy of the build state, or none."};
inline constexpr Hook<BuildCopy> registry_set_build_copy{
    "registry.set_build_copy", trait::safety | trait::effect,
    "Sets the copy of a row of the state's incarnation, held or not. It goes when the row does."};

}  // namespace hooks
}  // namespace rehome
