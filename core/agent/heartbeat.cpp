#include "core/agent/heartbeat.h"

#include <sys/statvfs.h>

#include <algorithm>

#include "core/agent/app_checks.h"
#include "core/agent/deployment.h"
#include "core/agent/identity.h"
#include "core/host/arming.h"
#include "core/protocol/move_steps.h"
#include "core/protocol/store_proof.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/sleep.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/rows.h"
#include "sdk/internal/env/env_file.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// Up to this many rows are read at every heartbeat. More are read less often, so that the cost of an idle
// agent does not grow.
constexpr int64_t rows_to_a_beat = 1000;
constexpr size_t most_listed_asleep = 500;
// With more instances than this, changes are gathered for a time that grows with their number.
constexpr int64_t hosts_published_at_once = 50;

int64_t free_bytes_at(const Path& path) {
  struct statvfs found {};
  ::statvfs(nearest_present(path).c_str(), &found);
  return static_cast<int64_t>(found.f_bavail * found.f_frsize);
}

// Returns the hosts that use all of the app's ports, or its only directory. It is empty while there is room
// for another instance.
std::vector<HostName> hosts_in_the_way(const App& app, const std::vector<Row>& rows) {
  std::vector<HostName> on_ports;
  for (const Row& row : rows) {
    if (app.has_one_dir() && row.app == app.name && !row.dir.empty()) return {row.host};
    if (row.port != 0 && row.port >= app.ports.first && row.port <= app.ports.last)
      on_ports.push_back(row.host);
  }
  if (std::cmp_less_equal(on_ports.size(), app.ports.last - app.ports.first)) on_ports.clear();
  return on_ports;
}

std::optional<int64_t> places_left_for(const App& app, const std::vector<Row>& rows) {
  if (!hosts_in_the_way(app, rows).empty()) return 0;
  if (app.has_one_dir()) return 1;
  if (app.ports.first == 0 || app.sleep) return std::nullopt;
  return app.ports.last - app.ports.first + 1 - std::ranges::count_if(rows, [&](const Row& row) {
           return row.port >= app.ports.first && row.port <= app.ports.last;
         });
}

FleetApp describe(const App& app, const Wiring& wiring, std::vector<HostName> filled_by) {
  const Config& config = wiring.config();
  const std::string problem = problem_with(app);
  const size_t placeholder = app.dir.find("{host}");
  const Path place =
      app.dir.empty() ? config.box.data_dir : resolve_last_symlink(app.dir.substr(0, placeholder));
  return {app.name,
          app.movable,
          app.regions,
          problem.empty() ? problem_with_runtime(wiring, app) : problem,
          std::move(filled_by),
          free_bytes_at(place) - config.box.reserve_bytes,
          app.selection.exclude,
          app.outside,
          app.health.soak,
          app.runtime,
          app.items,
          std::nullopt,
          app.user_per_instance,
          app.sleep && wiring.is_wired(hooks::route_doze.name) && wiring.is_wired(hooks::wake.name)};
}

// Whether the change must be published at once. A change of size alone can wait for the next heartbeat.
bool is_news(const ServedHost& before, ServedHost now) {
  if (before.bytes != 0) now.bytes = before.bytes;
  return encode(before) != encode(now);
}

}  // namespace

Heartbeat::Heartbeat(const CurrentWiring& current_wiring, DiskId disk, const Sleepers& sleepers)
    : wiring_(current_wiring), disk_(std::move(disk)), sleepers_(sleepers) {}

void Heartbeat::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
}

void Heartbeat::sign_off() {
  thread_ = {};
  signed_off_ = true;
  stale_ = true;
  // A store that does not answer must not hold up the agent's end. The entry then goes silent instead.
  if (joined_) static_cast<void>(flush(5s));
}

void Heartbeat::beat(const std::stop_token& stop) {
  for (Deadline next(Task::no_deadline); !stop.stop_requested();) {
    const Duration interval = wiring_.current()->config().moves.heartbeat;
    if (next.left() > interval) next = Deadline(interval);
    if (next.passed()) {
      stale_ = true;
      next = Deadline(interval);
    }
    const Status flushed = flush(Task::no_deadline, stop);
    if (!flushed && !stop.stop_requested())
      wiring_.current()->log().write(Level::warning,
                                     text("the fleet entry cannot be written: {}", flushed.error()));
    Lock lock(mutex_);
    const Duration rest = std::min(500ms, 2ms * (std::ssize(served_) - hosts_published_at_once));
    lock.unlock();
    if (rest > 0ms) Waker().sleep(stop, std::min(rest, interval / 4));
    waker_.sleep(stop, flushed ? next.left() : std::min<Duration>(1s, interval));
  }
}

void Heartbeat::mark_stale() {
  rows_changed_ = stale_ = true;
  waker_.wake();
}

void Heartbeat::set_served(const HostName& host, const std::optional<ServedHost>& served) {
  const Lock lock(mutex_);
  const auto present = served_.find(host);
  const bool is_listed = present != served_.end();
  if (is_listed && present->second.asleep) std::erase(listed_asleep_, host);
  const bool is_routine = served && (served->asleep || routine_.contains(host));
  if (!served || served->asleep) routine_.erase(host);
  if (!served) {
    if (served_.erase(host) > 0) mark_stale();
    return;
  }
  if (is_routine ? served->problem != (is_listed ? present->second.problem : "")
                 : !is_listed || is_news(present->second, *served))
    mark_stale();
  served_[host] = *served;
  if (served->asleep && served->problem.empty()) list_sleeper(host);
}

void Heartbeat::list_sleeper(const HostName& host) {
  listed_asleep_.push_back(host);
  if (listed_asleep_.size() <= most_listed_asleep) return;
  served_.erase(listed_asleep_.front());
  listed_asleep_.pop_front();
}

void Heartbeat::set_routine(const HostName& host, bool is_routine) {
  const Lock lock(mutex_);
  if (is_routine) routine_.insert(host);
  if (!is_routine && routine_.erase(host) > 0) mark_stale();
}

int64_t Heartbeat::unlisted_asleep() const {
  const Lock lock(mutex_);
  const auto is_listed_sleeper = [this](const auto& entry) { return sleepers_.contains(entry.first); };
  return sleepers_.count() - std::ranges::count_if(served_, is_listed_sleeper);
}

void Heartbeat::set_standby(const HostName& host, const std::optional<FleetStandby>& copy) {
  const Lock lock(mutex_);
  if (!copy) {
    if (standby_.erase(host) > 0 && !sleepers_.contains(host)) mark_stale();
    return;
  }
  const FleetStandby before = std::exchange(standby_[host], *copy);
  const bool is_first = before.at.has_value() != copy->at.has_value() && !routine_.contains(host);
  if (before.overdue != copy->overdue || is_first) mark_stale();
}

std::vector<FleetStandby> Heartbeat::standby_copies() const {
  const Lock lock(mutex_);
  std::vector<FleetStandby> copies;
  copies.reserve(standby_.size());
  for (const auto& [host, copy] : standby_) copies.push_back(copy);
  return copies;
}

void Heartbeat::set_unguarded(std::vector<UnguardedService> services) {
  const Lock lock(mutex_);
  if (encode(services) == encode(unguarded_)) return;
  unguarded_ = std::move(services);
  mark_stale();
}

std::vector<ServedHost> Heartbeat::served_hosts() const {
  const Lock lock(mutex_);
  std::vector<ServedHost> hosts;
  hosts.reserve(served_.size());
  for (const auto& [host, served] : served_) hosts.push_back(served);
  return hosts;
}

void Heartbeat::refresh_capacity(Task& task) {
  const bool is_rewired = std::exchange(capacity_wiring_, task.wiring().serial()) != task.wiring().serial();
  if (!is_rewired && !earliest_capacity_refresh_.passed()) return;
  if (!rows_changed_.exchange(false) && !is_rewired && !next_capacity_refresh_.passed()) return;
  const Config& config = task.wiring().config();
  std::vector<Row> rows;
  int64_t count = 0;
  static_cast<void>(for_each_row(task, [&](const Row& row) {
    ++count;
    // A sleeping instance gives its port up to one that needs it.
    const auto app = config.apps.find(row.app.str());
    if (!sleepers_.contains(row.host) || (app != config.apps.end() && app->second.has_one_dir()))
      rows.push_back(row);
  }));
  next_capacity_refresh_ = Deadline(config.moves.heartbeat * (count / rows_to_a_beat));
  earliest_capacity_refresh_ = Deadline(Duration(2 * (count - hosts_published_at_once)));
  for (const auto& [name, app] : config.apps) {
    filled_by_[app.name] = hosts_in_the_way(app, rows);
    places_left_[app.name] = places_left_for(app, rows);
  }
}

FleetEntry Heartbeat::entry(Task& task) {
  const Config& config = task.wiring().config();
  FleetEntry entry{config.box.name, config.box.region, disk_, task.now(), release_version(), {move_protocol}};
  if (const Result<Key> key = Key::load(config.box.key_file)) {
    entry.key_fingerprint = key->fingerprint();
    if (config.has_data_store) entry.data_store = sign_data_store(*key, config.box.data_store);
  } else {
    task.log(Level::warning, text("nothing can move to or from this box: {}", key.error()));
  }
  entry.roles = arming_of_roles(task.wiring());
  entry.stubs = stubs_of(task.wiring());
  entry.wiring = wiring_to_publish(task.wiring());
  entry.env_formats.assign(names_of<EnvFormat>().begin(), names_of<EnvFormat>().end());
  entry.answers_dry_runs = true;
  entry.takes_restarts = true;
  entry.fires_cron_timers = true;
  entry.knows_eviction = true;
  entry.proves_store = can_prove_store(task, config.box);
  entry.signed_off = signed_off_;
  entry.boot = boot_id().value_or("");
  refresh_capacity(task);
  for (const auto& [name, app] : config.apps) {
    entry.apps.push_back(describe(app, task.wiring(), filled_by_[app.name]));
    entry.apps.back().places_left = places_left_[app.name];
  }
  entry.hosts = served_hosts();
  entry.unlisted_asleep = unlisted_asleep();
  entry.standby = standby_copies();
  entry.unlisted_standby = sleepers_.count_with_standby_copy();
  for (const ServedHost& served : entry.hosts) {
    if (!served.asleep || !sleepers_.find(served.host).value_or(Sleeper()).has_standby_copy) continue;
    --entry.unlisted_standby;
    // The copy has all of the instance's writes, and so is as good as new.
    if (std::ranges::count(entry.standby, served.host, &FleetStandby::host) == 0)
      entry.standby.push_back({served.host, entry.at});
  }
  entry.heartbeat = config.moves.heartbeat;
  entry.pending_pages = pending_pages_;
  if (task.is_wired(hooks::route_status)) {
    if (Result<RouterStatus> router = task.call(hooks::route_status, {}))
      entry.router = std::move(router->published);
  }
  const Lock lock(mutex_);
  entry.unguarded = unguarded_;
  return entry;
}

Status Heartbeat::check_is_own(const BoxName& box, const std::string& stored) {
  const std::string key = keys::fleet_entry(box).key;
  const FleetEntry present = TRY(from_document<FleetEntry>(stored, key));
  if (present.box != box) return unreadable(key, "it belongs to another box");
  if (present.forgotten || present.disk == disk_) return {};
  displaced_ = true;
  return name_is_taken(box, present.disk);
}

Status Heartbeat::flush(Duration timeout, const std::stop_token& stop) {
  const Lock turn(publishing_);
  if (!stale_.exchange(false)) return {};
  const int64_t unprobed = wiring_.unprobed_reloads();
  ScopedTask scoped(wiring_, stop);
  Task task(scoped.task(), timeout);
  const BoxName& box = task.wiring().config().box.name;
  const auto claim = [&](const std::optional<std::string>& present) -> Result<std::optional<std::string>> {
    publishing_.assume_held();
    if (present && sha256(*present) != written_) TRY(check_is_own(box, *present));
    std::string next = to_document(entry(task));
    written_ = sha256(next);
    return next;
  };
  const auto keep_findings = [&](const StoreFindings& findings) {
    write_interval_ = findings.write_interval;
  };
  Status written =
      vetted_at_ == unprobed ? Status() : vet_stores(task, task.wiring().config().box).map(keep_findings);
  if (written) vetted_at_ = unprobed;
  if (written) written = swap_bytes(task, keys::fleet_entry(box), claim);
  published_ = written.has_value();
  if (written) joined_ = true;
  if (!written) stale_ = true;
  return written;
}

}  // namespace rehome
