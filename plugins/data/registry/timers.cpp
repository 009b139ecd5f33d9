#include "plugins/data/registry/timers.h"

#include "plugins/data/registry/registry_file.h"
#include "plugins/data/registry/tables.h"
#include "sdk/internal/store/document.h"

namespace rehome::registry {
namespace {

// A cron timer has the interval 0 in `timers`, and its schedule in this table, which is made on first use.
constexpr const char* schedules_table = R"(
CREATE TABLE IF NOT EXISTS cron_schedules (
  host TEXT NOT NULL, name TEXT NOT NULL, cron TEXT NOT NULL, time_zone TEXT NOT NULL, PRIMARY KEY (host, name)
) WITHOUT ROWID;
)";

Result<bool> has_cron_timers(const Connection& db) {
  return TRY(db.number("PRAGMA user_version")) == format_with_cron;
}

Status set_format(const Connection& db, int64_t format) {
  return db.run_script(text("PRAGMA user_version = {}", format).c_str());
}

// Deletes the schedule of one timer, or of all the host's if `name` is empty.
Status delete_schedules(const Connection& db, const HostName& host, const std::string& name) {
  if (!TRY(has_cron_timers(db))) return {};
  TRY(db.run("DELETE FROM cron_schedules WHERE host = ?1 AND ?2 IN (name, '')", {host.str(), name}));
  if (TRY(db.number("SELECT 1 FROM cron_schedules LIMIT 1"))) return {};
  return set_format(db, first_format);
}

Status write_schedule(const Connection& db, const HostName& host, const Timer& timer) {
  if (timer.cron.empty()) return delete_schedules(db, host, timer.name.str());
  if (!TRY(has_cron_timers(db))) {
    TRY(db.run_script(schedules_table));
    TRY(set_format(db, format_with_cron));
  }
  return db.run("INSERT OR REPLACE INTO cron_schedules VALUES (?, ?, ?, ?)",
                {host.str(), timer.name.str(), timer.cron, timer.time_zone});
}

Status read_schedule(const Connection& db, const HostName& host, Timer& timer) {
  return db.each("SELECT cron, time_zone FROM cron_schedules WHERE host = ? AND name = ?",
                 {host.str(), timer.name.str()}, [&](const Columns& columns) -> Status {
                   timer.cron = columns.bytes(0);
                   timer.time_zone = columns.bytes(1);
                   return {};
                 });
}

Status write_timer(const Connection& db, const HostName& host, const Timer& timer) {
  if (timer.cron.empty() ? timer.every <= 0ms : timer.every != 0ms || timer.time_zone.empty()) {
    return failure(Code::invalid,
                   "the timer {} needs either an interval above zero, or a cron expression and a time zone",
                   timer.name);
  }
  TRY(write_schedule(db, host, timer));
  return db.run("INSERT OR REPLACE INTO timers VALUES (?, ?, ?, ?, ?)",
                {host.str(), timer.name.str(), timer.every.count(), timer.post, timer.due.unix_ms});
}

// Returns nothing if there is no such timer.
Result<std::optional<int64_t>> due_of(const Connection& db, const HostName& host, const TimerName& name) {
  return db.number("SELECT due FROM timers WHERE host = ? AND name = ?", {host.str(), name.str()});
}

Status update_next_due(const Connection& db, Row row) {
  const std::optional<int64_t> earliest =
      TRY(db.number("SELECT min(due) FROM timers WHERE host = ?", {row.host.str()}));
  row.next_due = earliest ? std::optional(Time{*earliest}) : std::nullopt;
  return save_row(db, row);
}

}  // namespace

Result<Timers> timers_of(const Connection& db, const HostRequest& request) {
  TRY(existing_row(db, request.host));
  Timers found;
  const auto add = [&](const Columns& columns) -> Status {
    const Result<TimerName> name = TimerName::parse(columns.bytes(0));
    if (!name) return unreadable(db.path().native(), name.error().reason);
    found.timers.push_back({*name, Duration(columns.number(1).value_or(0)), columns.bytes(2),
                            Time{columns.number(3).value_or(0)}});
    return found.timers.back().every == 0ms ? read_schedule(db, request.host, found.timers.back()) : Status();
  };
  TRY(db.each("SELECT name, every, post, due FROM timers WHERE host = ? ORDER BY name", {request.host.str()},
              add));
  return found;
}

Status put_timer(const Connection& db, const PutTimerRequest& request) {
  const Row row = TRY(row_with_hold(db, request.host, request.operation));
  TRY(write_timer(db, request.host, request.timer));
  return update_next_due(db, row);
}

Status remove_timer(const Connection& db, const RemoveTimerRequest& request) {
  const Row row = TRY(row_with_hold(db, request.host, request.operation));
  if (!TRY(due_of(db, request.host, request.name))) {
    return failure(Code::not_found, "{} has no timer named {}", request.host, request.name);
  }
  TRY(delete_schedules(db, request.host, request.name.str()));
  TRY(db.run("DELETE FROM timers WHERE host = ? AND name = ?", {request.host.str(), request.name.str()}));
  return update_next_due(db, row);
}

Status reschedule_timer(const Connection& db, const RescheduleRequest& request) {
  const Row row = TRY(row_with_hold(db, request.host, request.operation));
  if (TRY(due_of(db, request.host, request.name)) != request.from.unix_ms) {
    return failure(Code::conflict, "the timer {} of {} has changed since it was read", request.name,
                   request.host);
  }
  TRY(db.run("UPDATE timers SET due = ? WHERE host = ? AND name = ?",
             {request.to.unix_ms, request.host.str(), request.name.str()}));
  return update_next_due(db, row);
}

Status load_timers(const Connection& db, const LoadTimersRequest& request) {
  TRY(row_held_by(db, request.host, request.operation));
  TRY(delete_timers(db, request.host));
  for (const Timer& timer : request.timers) TRY(write_timer(db, request.host, timer));
  return {};
}

Status delete_timers(const Connection& db, const HostName& host) {
  TRY(delete_schedules(db, host, ""));
  return db.run("DELETE FROM timers WHERE host = ?", {host.str()});
}

}  // namespace rehome::registry
