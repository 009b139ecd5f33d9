#include "core/agent/copying.h"

#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {
namespace {

// Nothing during a move, in which the copy only ages. Sets `interval` as soon as that is known.
Result<std::optional<StandbyPass>> ask_standby(Task& task, Station& station, const HostName& host,
                                               std::optional<Duration>& interval) {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row;
  if (row) interval = row->replication;
  if (!interval && TRY(station.disk.operations_of(host, hooks::standby_send.name)).empty())
    return StandbyPass();
  if (interval) station.vitals.expect_copy(host, task.now());
  const std::optional<Record> record = TRY(read_record(task, host));
  if (!record) return StandbyPass();
  if (record->move) return std::nullopt;
  task.intercept_with(station.throttle);
  return task.call(hooks::standby_send,
                   {*record, locate_instance(task.wiring().config(), host, record->app, row)});
}

}  // namespace

Duration keep_standby_copy(Task& task, Station& station, const HostName& host) {
  const Stopwatch clock;
  std::optional<Duration> interval;
  const Result<std::optional<StandbyPass>> pass = ask_standby(task, station, host, interval);
  if (pass) {
    if (*pass) station.vitals.note_copy(host, (*pass)->copied_at, (*pass)->stretched_interval.value_or(0ms));
    return pass->value_or(StandbyPass()).come_back.value_or(Task::no_deadline);
  }
  if (!failed_with(pass, Code::cancelled))
    task.log(Level::warning, text("{}: the standby copy is not up to date: {}", host, pass.error()));
  const Duration heartbeat = task.wiring().config().moves.heartbeat;
  return std::max(std::min(heartbeat, interval.value_or(Task::no_deadline) / 4),
                  std::min<Duration>(clock.elapsed(), 10min));
}

}  // namespace rehome
