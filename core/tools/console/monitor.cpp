#include "core/tools/console/monitor.h"

#include "core/host/wiring.h"
#include "core/notify/metrics.h"

namespace rehome::console {
namespace {

struct HealthReply {
  bool ok = false;
  std::vector<std::string> problems;
  REHOME_FIELDS(ok, problems)
};

// A scraper usually gives up after 10 s. Records that are not read in time are read for the next scrape.
constexpr Duration store_read_timeout = 8s;
// The page searches again at every keystroke.
constexpr Duration snapshot_lifetime = 1s;

void expose_fleet(const Fleet& fleet, bool is_store_up, Time now, Duration silent_after,
                  Exposition& metrics) {
  BoxGauges gauges(is_store_up);
  int64_t fresh = 0;
  int64_t bytes = 0;
  for (const auto& [box, entry] : fleet.boxes) {
    if (!entry.is_fresh(now, silent_after)) continue;
    ++fresh;
    gauges.add_box(entry.hosts, entry.unlisted_asleep, entry.roles, entry.pending_pages);
    for (const ServedHost& served : entry.hosts) bytes += served.bytes;
  }
  gauges.expose(metrics);
  metrics.gauge("boxes", "Boxes in the fleet, by whether their agent is heard from.");
  metrics.add(fresh, label("state", "fresh"));
  metrics.add(std::ssize(fleet.boxes) - fresh, label("state", "silent"));
  metrics.gauge("instance_bytes", "The size of the instances that no move holds.").add(bytes);
}

}  // namespace

std::optional<Reply> monitor_reply(const RequestHead& head, const Monitor& monitor) {
  if (!head.is_read_only()) return std::nullopt;
  const std::string_view path = head.path();
  if (path == "/metrics")
    return Reply{.body = Value::string(monitor.metrics()),
                 .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  if (path != "/healthz") return std::nullopt;
  const std::vector<std::string> problems = monitor.problems();
  return Reply{problems.empty() ? 200 : 503, encode(HealthReply{problems.empty(), problems})};
}

Monitor FleetMonitor::monitor_for(Task& task) {
  return {[this, &task] { return metrics(task); },
          [this, &task]() -> std::vector<std::string> {
            const Lock lock(mutex_);
            refresh(task);
            if (is_store_up_) return {};
            return {"the store cannot be read"};
          }};
}

void FleetMonitor::refresh(Task& task) {
  if (!fresh_until_.passed()) return;
  Task bounded(task, store_read_timeout);
  const Status read = read_store(bounded);
  if (!read) task.log(Level::warning, text("the metrics are out of date: {}", read.error()));
  is_store_up_ = read.has_value();
  fresh_until_ = Deadline(task.wiring().config().moves.heartbeat / 4);
}

Status FleetMonitor::read_store(Task& task) {
  fleet_ = TRY(read_fleet(task));
  return read_records(task);
}

Status FleetMonitor::read_records(Task& task) {
  return index_.refresh(task, Deadline(store_read_timeout / 2), [this](const Record& record) {
    mutex_.assume_held();
    moves_.see(record);
    evictions_.see(record);
  });
}

Status FleetMonitor::refresh_snapshot(Task& task) {
  if (!snapshot_fresh_until_.passed()) return {};
  Task for_records(task, store_read_timeout);
  TRY(read_records(for_records));
  Task for_fleet(task, store_read_timeout);
  snapshot_ = TRY(index_.snapshot(for_fleet, task.wiring().config()));
  snapshot_fresh_until_ = Deadline(snapshot_lifetime);
  return {};
}

Result<Overview> FleetMonitor::overview(Task& task) {
  const Lock lock(mutex_);
  TRY(refresh_snapshot(task));
  Overview overview = overview_of(snapshot_);
  overview.complete = index_.is_complete();
  return overview;
}

Result<InstancePage> FleetMonitor::instances(Task& task, const InstanceQuery& query) {
  const Lock lock(mutex_);
  TRY(refresh_snapshot(task));
  InstancePage page = search_instances(snapshot_, query);
  page.complete = index_.is_complete();
  return page;
}

std::string FleetMonitor::metrics(Task& task) {
  const Lock lock(mutex_);
  refresh(task);
  Exposition metrics;
  expose_fleet(fleet_, is_store_up_, task.now(), task.wiring().config().box.silent_after, metrics);
  moves_.expose(metrics);
  evictions_.expose(metrics);
  task.wiring().meter().expose(metrics);
  return metrics.str();
}

}  // namespace rehome::console
