#include "core/agent/route_feed.h"

#include "core/agent/placement.h"

namespace rehome {
namespace {

// An update with more would take the agent and the router much memory.
constexpr size_t most_routes_in_an_update = 2000;

}  // namespace

RouteFeed::RouteFeed(const CurrentWiring& current_wiring, const RecordView& records, Sleepers& sleepers)
    : wiring_(current_wiring), records_(records), sleepers_(sleepers) {
  current_wiring.current()->serve(hooks::resend_routes, [this](const Value&) { resend(); });
}

void RouteFeed::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void RouteFeed::note_all_records() {
  const Lock lock(mutex_);
  if (std::exchange(has_all_records_, true)) return;
  must_send_all_ = true;
  waker_.wake();
}

bool RouteFeed::has_all_records() {
  const Lock lock(mutex_);
  return has_all_records_;
}

void RouteFeed::note_change(const HostName& host) {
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
  note_change(host);
}

void RouteFeed::resend() {
  const Lock lock(mutex_);
  must_send_all_ = true;
  waker_.wake();
}

Result<DozeAnswer> RouteFeed::doze(Task& task, const AppName& app, const DozeRequest& request) {
  const Lock sending(sending_);
  Result<DozeAnswer> answer = task.call(hooks::route_doze, request);
  if (answer && answer->is_holding) sleepers_.add(request.host, app);
  // This also undoes a call that has only partly succeeded.
  note_change(request.host);
  return answer;
}

std::optional<HostRoute> RouteFeed::route_of(const HostName& host, const Row* row, const BoxName& box) const {
  const std::optional<Record> record = records_.find(host);
  if (!record && row == nullptr) return std::nullopt;
  HostRoute route =
      record
          ? HostRoute{host,           record->app,  record->incarnation, record->revision, record->generation,
                      record->holder, record->wish, record->state()}
          : HostRoute{.host = host, .app = row->app, .incarnation = row->incarnation, .holder = box};
  if (row == nullptr || row->incarnation != route.incarnation) return route;
  route.port = row->port;
  route.row_held = restarting_.contains(host) || (!row->hold.empty() && !is_placement_hold(row->hold));
  route.starting = starting_.contains(host);
  if (const std::optional<Sleeper> sleeper = sleepers_.find(host)) {
    route.starting = route.starting || sleeper->is_waking;
    route.asleep = !sleeper->is_waking && !sleeper->is_awake;
    route.retry_wake_at = sleeper->retry_at;
  }
  return route;
}

Status RouteFeed::send(Task& task, const std::vector<HostName>& hosts, const std::map<HostName, Row>& rows,
                       RouteUpdate update) {
  const Config& config = task.wiring().config();
  for (const auto& [name, app] : config.apps) {
    if (app.sleep) update.sleep[name] = *app.sleep;
  }
  for (const HostName& host : hosts) {
    const auto row = rows.find(host);
    const Lock lock(mutex_);
    if (auto route = route_of(host, row != rows.end() ? &row->second : nullptr, config.box.name))
      update.routes.push_back(std::move(*route));
  }
  return task.call_if_wired(hooks::route_update, update);
}

Status RouteFeed::send_changed(Task& task, const std::set<HostName>& hosts) {
  const Lock sending(sending_);
  std::map<HostName, Row> rows;
  for (const HostName& host : hosts) {
    if (const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row)
      rows.emplace(host, *row);
  }
  return hosts.empty() ? Status() : send(task, {hosts.begin(), hosts.end()}, rows, {});
}

// Goes through the hosts of the rows and of the records, in order. Changes are sent between the parts, so
// that no wake waits for the whole.
Status RouteFeed::send_all(Task& task) {
  const bool has_all = has_all_records();
  for (HostName after;;) {
    Lock sending(sending_);
    std::map<HostName, Row> rows;
    const RowQuery query{after.str(), most_routes_in_an_update + 1};
    for (const Row& row : TRY(task.call(hooks::registry_rows, query)).rows) {
      if (row.host > after) rows.emplace(row.host, row);
    }
    std::vector<HostName> hosts = records_.hosts_after(after, most_routes_in_an_update + 1);
    for (const auto& [host, row] : rows) hosts.push_back(host);
    std::ranges::sort(hosts);
    hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
    const bool is_last = hosts.size() <= most_routes_in_an_update;
    if (!is_last) hosts.resize(most_routes_in_an_update);
    const bool is_only = is_last && after == HostName();
    TRY(send(task, hosts, rows,
             {.complete = has_all && is_only, .completes = has_all && is_last && !is_only}));
    if (is_last) return {};
    after = hosts.back();
    sending.unlock();
    Lock lock(mutex_);
    const std::set<HostName> changed = std::exchange(changed_, {});
    lock.unlock();
    TRY(send_changed(task, changed));
  }
}

void RouteFeed::run(const std::stop_token& stop) {
  Backoff retries(100ms, 5s);
  Waker never;
  for (std::string last_error; !stop.stop_requested();) {
    Lock lock(mutex_);
    std::set<HostName> hosts = std::exchange(changed_, {});
    const bool sends_all = std::exchange(must_send_all_, false);
    lock.unlock();
    const Status sent = [&] {
      ScopedTask scoped(wiring_, stop);
      if (!scoped.task().is_wired(hooks::route_update)) return Status();
      return send_changed(scoped.task(), hosts).and_then([&] {
        return sends_all ? send_all(scoped.task()) : Status();
      });
    }();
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
