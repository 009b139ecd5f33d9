#include "core/tools/operations/restart.h"

#include "core/host/wiring.h"
#include "core/protocol/records.h"
#include "core/protocol/served.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

Refusable<void> check_holder_can_restart(Task& task, const Record& record, bool is_order = false) {
  const std::optional<FleetEntry> holder = TRY(read_fleet_entry(task, record.holder));
  if (!holder || !holder->is_fresh(task.now(), task.wiring().config().box.silent_after)) {
    return refuse(RefusalCode::box_silent, "box {}, which holds {}, has no agent running; start it there",
                  record.holder, record.host);
  }
  // An agent that knows no orders would take one for a restart. It also lets no app sleep.
  if (is_order && !lets_sleep(*holder, record.app)) {
    return refuse(RefusalCode::wrong_state,
                  "app {} does not sleep on box {}; that takes `sleep` in the app's config there, the edge, "
                  "and an agent that knows both",
                  record.app, record.holder);
  }
  if (holder->takes_restarts) return {};
  return refuse(RefusalCode::box_too_old,
                "box {} runs rehome {}, which cannot restart an instance; upgrade it", record.holder,
                holder->version);
}

const char* deed_of(const Restart& restart) {
  if (!restart.order) return "restarted or upgraded";
  return restart.order == SleepOrder::wake ? "woken" : "put to sleep";
}

}  // namespace

Refusable<Record> request_restart(Task& task, const HostName& host, const RestartWish& wish) {
  TRY(check_holder_can_restart(task, TRY(read_instance(task, host)), wish.order.has_value()));
  Restart restart{random_id(restart_prefix), wish.version, wish.allow_older, wish.requested_by, task.now()};
  restart.order = wish.order;
  return change_record(
      task, host, [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
        Record record = TRY(existing(present, host));
        if (record.restart && record.restart->id == restart.id) return std::nullopt;
        if (record.move) {
          return refuse(RefusalCode::move_in_flight, "{} is in move {}; finish or abort that first", host,
                        record.move->id);
        }
        if (record.is_restarting()) {
          if (wish.order && record.restart->order == wish.order) return std::nullopt;
          return refuse(RefusalCode::move_in_flight, "{} is being {} already, as {} asked at {}", host,
                        deed_of(*record.restart), record.restart->requested_by, record.restart->requested_at);
        }
        if (record.wish == Wish::stopped)
          return refuse(RefusalCode::wrong_state, "{0} is stopped; see `rehome instance start {0}`", host);
        record.restart = restart;
        return record;
      });
}

Refusable<std::optional<Restart>> outcome_of_restart(Task& task, const Record& requested) {
  const Record record = TRY(read_instance(task, requested.host));
  if (!record.restart || record.restart->id != requested.restart.value().id)
    return refuse(RefusalCode::failed, "another command has replaced the request; see `rehome status`");
  if (!record.is_restarting()) return record.restart;
  Refusable<void> is_alive = check_holder_can_restart(task, record);
  if (is_alive) return std::nullopt;
  return refuse(is_alive.error().code, "{}, and it goes on with this", is_alive.error().error);
}

}  // namespace rehome
