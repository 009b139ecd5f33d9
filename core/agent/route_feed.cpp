#include "core/agent/route_feed.h"

#include "core/agent/placement.h"

namespace rehome {
namespace {

// Returns the rows of `hosts`, and perhaps others.
Result<std::map<HostName, Row>> rows_of(Task& task, const std::set<HostName>& hosts, bool needs_all) {
  constexpr size_t most_read_singly = 16;
  std::map<HostName, Row> rows;
  if (needs_all || hosts.size() > most_read_singly) {
    for (const Row& row : TRY(task.call(hooks::registry_rows, {})).rows) rows.emplace(row.host, row);
    return rows;
  }
  for (const HostName& host : hosts) {
    if (const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row)
      rows.emplace(host, *row);
  }
  return rows;
}

}  // namespace

RouteFeed::RouteFeed(const CurrentWiring& current_wiring) : wiring_(current_wiring) {
  current_wiring.current()->serve(hooks::resend_routes, [this](const Value&) { resend(); });
}

void RouteFeed::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void RouteFeed::note_record(const Record& record) {
  const Lock lock(mutex_);
  recorded_[record.host] = {record.host,       record.app,    record.incarnation, record.revision,
                            record.generation, record.holder, record.wish,        record.state()};
  changed_.insert(record.host);
  waker_.wake();
}

void RouteFeed::note_all_records() {
  const Lock lock(mutex_);
  if (std::exchange(has_all_records_, true)) return;
  must_send_all_ = true;
  waker_.wake();
}

void RouteFeed::note_row(const HostName& host) {
  const Lock lock(mutex_);
  changed_.insert(host);
  waker_.wake();
}

void RouteFeed::set_starting(const HostName& host, bool is_starting) {
  const Lock lock(mutex_);
  if (!(is_starting ? starting_.insert(host).second : starting_.erase(host) > 0)) return;
  changed_.insert(host);
  waker_.wake();
}

void RouteFeed::set_restarting(const HostName& host, bool is_restarting) {
  if (!is_restarting) {
    const Lock lock(mutex_);
    restarting_.erase(host);
  } else {
    const Lock sending(sending_);
    const Lock lock(mutex_);
    restarting_.insert(host);
  }
  note_row(host);
}

void RouteFeed::resend() {
  const Lock lock(mutex_);
  must_send_all_ = true;
  waker_.wake();
}

std::optional<HostRoute> RouteFeed::route_of(const HostName& host, const Row* row, const BoxName& box) const {
  const auto recorded = recorded_.find(host);
  if (recorded == recorded_.end() && row == nullptr) return std::nullopt;
  HostRoute route =
      recorded != recorded_.end()
          ? recorded->second
          : HostRoute{.host = host, .app = row->app, .incarnation = row->incarnation, .holder = box};
  if (row != nullptr && row->incarnation == route.incarnation) {
    route.port = row->port;
    route.row_held = restarting_.contains(host) || (!row->hold.empty() && !is_placement_hold(row->hold));
    route.starting = starting_.contains(host);
  }
  return route;
}

Status RouteFeed::send(Task& task, std::set<HostName> hosts, bool sends_all) {
  if ((hosts.empty() && !sends_all) || !task.is_wired(hooks::route_update)) return {};
  const Lock sending(sending_);
  const std::map<HostName, Row> rows = TRY(rows_of(task, hosts, sends_all));
  Lock lock(mutex_);
  RouteUpdate update{.complete = sends_all && has_all_records_};
  if (sends_all) {
    for (const auto& [host, row] : rows) hosts.insert(host);
    for (const auto& [host, route] : recorded_) hosts.insert(host);
  }
  for (const HostName& host : hosts) {
    const auto row = rows.find(host);
    if (auto route =
            route_of(host, row != rows.end() ? &row->second : nullptr, task.wiring().config().box.name))
      update.routes.push_back(std::move(*route));
  }
  lock.unlock();
  return task.call_if_wired(hooks::route_update, update);
}

void RouteFeed::run(const std::stop_token& stop) {
  Backoff retries(100ms, 5s);
  Waker never;
  for (std::string last_error; !stop.stop_requested();) {
    Lock lock(mutex_);
    std::set<HostName> hosts = std::exchange(changed_, {});
    const bool sends_all = std::exchange(must_send_all_, false);
    lock.unlock();
    const Status sent = send(ScopedTask(wiring_, stop).task(), hosts, sends_all);
    if (sent) {
      retries.reset();
      last_error.clear();
      waker_.sleep(stop, Task::no_deadline);
      continue;
    }
    if (std::exchange(last_error, sent.error().reason) != sent.error().reason && !stop.stop_requested())
      wiring_.current()->log().write(Level::warning, text("the routes cannot be updated: {}", sent.error()));
    lock.lock();
    changed_.merge(hosts);
    must_send_all_ = must_send_all_ || sends_all;
    lock.unlock();
    never.sleep(stop, retries.next());
  }
}

}  // namespace rehome
