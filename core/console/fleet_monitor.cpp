#include "core/console/fleet_monitor.h"

#include "core/moves/records.h"
#include "core/wiring/wiring.h"
#include "sdk/model/hooks/roles.h"
#include "sdk/model/keys.h"

namespace rehome::console {
namespace {

// A scraper usually waits 10 s. What is not read by then is read for the next.
constexpr Duration longest_reading = 8s;

void expose_fleet(const Fleet& fleet, Time now, Duration silent_after, Exposition& metrics) {
  int64_t fresh = 0;
  int64_t pages = 0;
  int64_t bytes = 0;
  std::array<int64_t, 2> instances{};
  std::map<std::string, int64_t> unarmed;
  for (const HookInfo* role : hooks::all_roles) unarmed[role->name] = 0;
  for (const auto& [box, entry] : fleet.boxes) {
    if (!entry.is_fresh(now, silent_after)) continue;
    ++fresh;
    pages += entry.pending_pages;
    for (auto& [role, count] : unarmed)
      count += entry.roles.contains(role) && entry.roles.at(role).armed ? 0 : 1;
    for (const ServedHost& served : entry.hosts) {
      ++instances.at(served.running ? 1 : 0);
      bytes += served.bytes;
    }
  }
  metrics.gauge("boxes", "Boxes in the fleet, by whether their agent is heard from.");
  metrics.add(fresh, label("state", "fresh"));
  metrics.add(std::ssize(fleet.boxes) - fresh, label("state", "silent"));
  metrics.gauge("instances", "Instances that no move holds, by whether their app runs.");
  metrics.add(instances[1], label("state", "running"));
  metrics.add(instances[0], label("state", "stopped"));
  metrics.gauge("instance_bytes", "The size of those instances.").add(bytes);
  metrics.gauge("pages_pending", "Pages that a pager has yet to take.").add(pages);
  metrics.gauge("roles_not_armed", "Boxes that have not armed the role.");
  for (const auto& [role, count] : unarmed) metrics.add(count, label("role", role));
}

}  // namespace

Monitor FleetMonitor::as_seen_by(Task& task) {
  return {[this, &task] { return metrics(task); },
          [this, &task]() -> std::vector<std::string> {
            const auto lock = catch_up(task);
            if (is_store_up_) return {};
            return {"the store cannot be read"};
          }};
}

std::unique_lock<std::mutex> FleetMonitor::catch_up(Task& task) {
  std::unique_lock lock(mutex_);
  if (!current_until_.passed()) return lock;
  Task bounded(task, longest_reading);
  const Status read = read_store(bounded);
  if (!read) task.log(Level::warning, text("the metrics are out of date: {}", read.error()));
  is_store_up_ = read.has_value();
  current_until_ = Deadline(task.wiring().config().moves.heartbeat / 4);
  return lock;
}

Status FleetMonitor::read_store(Task& task) {
  fleet_ = TRY(read_fleet(task));
  for (const ListedObject& object : TRY(task.call(hooks::store_list, {"", keys::records})).objects) {
    const std::optional<HostName> host = name_in_key<HostName>(object.key, keys::records);
    if (!host || stamps_[object.key] == object.stamp) continue;
    const Result<std::optional<Record>> read = read_record(task, *host);
    if (!failed_with(read, Code::corrupt) && TRY(read)) moves_.see(**read);
    stamps_[object.key] = object.stamp;
  }
  return {};
}

std::string FleetMonitor::metrics(Task& task) {
  const auto lock = catch_up(task);
  Exposition metrics;
  metrics.gauge("store_up", "Whether the store answered when it was last asked.").add(is_store_up_ ? 1 : 0);
  expose_fleet(fleet_, task.now(), task.wiring().config().box.silent_after, metrics);
  moves_.expose(metrics);
  task.wiring().meter().expose(metrics);
  return metrics.str();
}

}  // namespace rehome::console
