// The registry hooks. The registry is a box's local database of the instances that it has: one row for each,
// with its port, its directory, its timers and its copy of the build state.
//
// Holds. An operation, such as a move, holds a row while it works on the instance. Only that operation may
// then start the app or change the row. An operation is identified by a non-empty string, usually its id.
//
// Transactions. Each call is one transaction, which is durable when the call returns ok. The agent's threads
// and commands in other processes may call at the same time. If a commit fails, the outcome is `unknown`.
//
// Errors. Unless its contract says otherwise, a call fails with Code::not_found if the host has no row, and
// with Code::conflict if the row's hold is not the one that the call needs. A locked or failing database
// waits with Code::unavailable, and a damaged one fails with Code::corrupt.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/builds.h"

namespace rehome {

struct Row {
  HostName host;
  AppName app;
  Incarnation incarnation;
  int64_t port = 0;              // No two rows share a port, except 0, which means none.
  Path dir;                      // No two rows have the same directory or nested ones, unless it is empty.
  std::string hold;              // The operation that holds the row, or empty.
  std::optional<Time> next_due;  // When the earliest timer is due. Unset if there are no timers.
  // The instance's own interval between standby copies. Zero turns them off, and unset leaves it to the app.
  std::optional<Duration> replication;
  REHOME_FIELDS(host, app, incarnation, port, dir, hold, next_due, replication)

  // Returns the interval that applies, given the app's setting, or nothing if no copies are made.
  std::optional<Duration> standby_interval(const App& its_app) const {
    if (!replication) return its_app.replication;
    return *replication > 0ms ? replication : std::nullopt;
  }
};

// A recurring HTTP POST to the app.
struct Timer {
  TimerName name;
  Duration every = 0ms;  // The interval, which must be above zero. It is zero for a cron timer.
  std::string post;      // The path to post to.
  Time due;              // When it fires next.
  // For a cron timer: its expression, and the IANA name of the zone in which that is read.
  std::string cron;
  std::string time_zone;
  REHOME_FIELDS(name, every, post, due, cron, time_zone)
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

// Narrows the answer of registry.rows. It only saves work: a provider may return more rows than were asked
// for.
struct RowQuery {
  std::string after;           // Only the hosts that sort after this.
  int64_t limit = 0;           // At most this many rows. 0 means all.
  std::optional<Time> due_by;  // Only the rows with a timer that is due at this time.
  Path dir;                    // If not empty, only the row that has this directory.
  REHOME_FIELDS(after, limit, due_by, dir)
};

struct Rows {
  std::vector<Row> rows;
  REHOME_FIELDS(rows)
};

struct EnsureRowRequest {
  HostName host;
  AppName app;
  Incarnation incarnation;
  // A row keeps its port if that is in the range, and otherwise takes the free one that has been unused for
  // longest. If none is free, it takes that of a sleeping instance. With an empty range it keeps whatever it
  // has.
  PortRange ports;
  Path dir;                       // If empty, the row keeps its directory.
  std::string hold;               // If empty, a new row is not held, and an existing row keeps its hold.
  bool needs_other_port = false;  // Another process is using the row's port.
  REHOME_FIELDS(host, app, incarnation, ports, dir, hold, needs_other_port)
};

struct HoldRequest {
  HostName host;
  std::string operation;
  REHOME_FIELDS(host, operation)
};

struct HandOverRequest {
  HostName host;
  std::string from;  // The operation that may hold the row now.
  std::string to;    // The operation that is to hold it.
  REHOME_FIELDS(host, from, to)
};

struct Timers {
  std::vector<Timer> timers;  // Sorted by name.
  REHOME_FIELDS(timers)
};

// In this request and the next two, `operation` must equal the row's hold. It is empty for a row that is not
// held, or else the id of the move that is probing the app.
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
  Time from;  // The due time that the caller has read.
  Time to;    // The new due time.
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
  std::string operation;  // Must equal the row's hold, so it is empty for a row that is not held.
  std::optional<Duration> replication;  // As in Row.
  REHOME_FIELDS(host, operation, replication)
};

struct MaybeBuildCopy {
  std::optional<BuildCopy> copy;
  REHOME_FIELDS(copy)
};

namespace hooks {

inline constexpr Hook<HostRequest, MaybeRow> registry_row{
    "registry.row", trait::safety, "Returns the host's row, or none if it has no row."};

inline constexpr Hook<RowQuery, Rows> registry_rows{
    "registry.rows", trait::safety, "Returns every row, or those that the query asks for, sorted by host."};

// It writes nothing if the row is already right, so that an app can restart on a full disk.
inline constexpr Hook<EnsureRowRequest, Row> registry_ensure_row{
    "registry.ensure_row", trait::safety | trait::effect,
    "Creates or updates the host's row, with a port from the range and the given hold. Fails with conflict "
    "if the row is another incarnation's or has another hold, or if other rows have all the ports or the "
    "directory."};

inline constexpr Hook<HoldRequest> registry_hold{
    "registry.hold", trait::safety | trait::effect,
    "Holds the row for an operation. Succeeds if that operation holds it already, and fails with conflict if "
    "another does."};

// The row is never unheld in between, so the agent cannot start the app.
inline constexpr Hook<HandOverRequest> registry_hand_over_hold{
    "registry.hand_over_hold", trait::safety | trait::effect,
    "Passes the hold from one operation to another, and also takes a row that is not held. Fails with "
    "conflict if a third operation holds it."};

inline constexpr Hook<HoldRequest> registry_release_hold{
    "registry.release_hold", trait::safety | trait::effect,
    "Releases the operation's hold. Succeeds if the row is not held, and fails with conflict if another "
    "operation holds it."};

inline constexpr Hook<HoldRequest> registry_delete_if_held{
    "registry.delete_if_held", trait::safety | trait::effect,
    "Deletes the row, with its timers and its build state, if the operation holds it. Succeeds if there is "
    "no row, and fails with conflict for any other row."};

inline constexpr Hook<HostRequest, Timers> registry_timers{"registry.timers", trait::safety,
                                                           "Returns the host's timers, sorted by name."};

inline constexpr Hook<PutTimerRequest> registry_put_timer{
    "registry.put_timer", trait::safety | trait::effect,
    "Adds or replaces a timer, and updates the row's `next_due`. The row's hold must equal `operation`."};

inline constexpr Hook<RemoveTimerRequest> registry_remove_timer{
    "registry.remove_timer", trait::safety | trait::effect,
    "Removes a timer, and updates the row's `next_due`. The row's hold must equal `operation`. Fails with "
    "not_found if there is no such timer."};

inline constexpr Hook<RescheduleRequest> registry_reschedule_timer{
    "registry.reschedule_timer", trait::safety | trait::effect,
    "Changes a timer's due time from one value to another, and updates the row's `next_due`. The row's hold "
    "must equal `operation`. Fails with conflict if the timer is gone or has any other due time."};

inline constexpr Hook<LoadTimersRequest> registry_load_timers{
    "registry.load_timers", trait::safety | trait::effect,
    "Replaces all timers of a row that the operation holds. It does not change the row's `next_due`."};

inline constexpr Hook<NextDueRequest> registry_set_next_due{
    "registry.set_next_due", trait::safety | trait::effect,
    "Sets `next_due` of a row that the operation holds."};

inline constexpr Hook<ReplicationRequest> registry_set_replication{
    "registry.set_replication", trait::safety | trait::effect,
    "Sets or clears the interval between standby copies. The row's hold must equal `operation`."};

inline constexpr Hook<HostRequest, MaybeBuildCopy> registry_build_copy{
    "registry.build_copy", trait::safety,
    "Returns the row's copy of the build state, or none if there is no copy or no row."};

inline constexpr Hook<BuildCopy> registry_set_build_copy{
    "registry.set_build_copy", trait::safety | trait::effect,
    "Sets the row's copy of the build state, whether or not the row is held. Fails with conflict if the row "
    "is another incarnation's."};

}  // namespace hooks
}  // namespace rehome
