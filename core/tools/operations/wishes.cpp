#include "core/tools/operations/wishes.h"

#include "core/host/wiring.h"
#include "core/protocol/records.h"
#include "core/protocol/served.h"
#include "sdk/cpp/hooks/upgrades.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

// A service is stopped through its app's `runtime`, so a holder that no longer declares the app cannot stop
// it.
Refusable<void> check_holder_knows_app(Task& task, const Record& record) {
  const std::optional<FleetEntry> holder = read_fleet_entry(task, record.holder).value_or(std::nullopt);
  if (!holder || !holder->is_fresh(task.now(), task.wiring().config().box.silent_after) ||
      holder->app(record.app) != nullptr)
    return {};
  return refuse(
      RefusalCode::app_unknown,
      "box {} no longer knows app {}, so it could not prove the stop; declare the app again there, and "
      "reload its agent",
      record.holder, record.app);
}

bool holder_would_wake(Task& task, const Record& record) {
  if (record.move || record.is_restarting()) return false;
  const std::optional<FleetEntry> holder = read_fleet_entry(task, record.holder).value_or(std::nullopt);
  return holder && holder->is_fresh(task.now(), task.wiring().config().box.silent_after) &&
         lets_sleep(*holder, record.app);
}

Refusable<Record> write_wish(Task& task, const HostName& host, Wish wish,
                             const std::optional<Restart>& wake) {
  const auto with_wish = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
    Record record = TRY(existing(present, host));
    // An open offline move waits for the app to stay up, and fixing an app that does not may take a stop
    // and a start.
    const bool awaits_app = record.state() == State::open && record.move->mode == Mode::offline;
    if (record.move && (wish == Wish::deleted || !awaits_app)) {
      return refuse(RefusalCode::move_in_flight, "{} is in move {}; finish or abort that first", host,
                    record.move->id);
    }
    if (wish == Wish::deleted) TRY(check_holder_knows_app(task, record));
    record.wish = wish;
    if (wake && holder_would_wake(task, record)) record.restart = wake;
    if (wish == Wish::deleted) record.staging.reset();
    return record;
  };
  return change_record(task, host, with_wish);
}

}  // namespace

Refusable<Record> change_wish(Task& task, const HostName& host, Wish wish) {
  return write_wish(task, host, wish, std::nullopt);
}

Refusable<Record> start_and_wake(Task& task, const HostName& host, const std::string& requested_by) {
  const Restart wake{.id = random_id(restart_prefix),
                     .requested_by = requested_by,
                     .requested_at = task.now(),
                     .order = SleepOrder::wake};
  return write_wish(task, host, Wish::running, wake);
}

}  // namespace rehome
