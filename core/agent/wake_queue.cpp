#include "core/agent/wake_queue.h"

#include "sdk/cpp/hooks/sleep.h"

namespace rehome {
namespace {

constexpr Duration timer_poll_interval = 500ms;
constexpr int64_t due_rows_to_a_page = 1000;
// A stop or a move may have the host's lock for long. The router asks again, and so does a timer that is due.
constexpr Duration lock_patience = 1s;

bool is_backing_off(const Sleeper& sleeper) {
  const Duration left = sleeper.retry_at ? *sleeper.retry_at - Time::now() : 0ms;
  return left > 0ms && left <= sleeper.retry_delay;
}

// With the default `health.timeout`, this is 2 s.
Duration slot_time(const Config& config, const AppName& name) {
  const auto app = config.apps.find(name.str());
  return std::max<Duration>(1s, app != config.apps.end() ? app->second.health.timeout / 15 : 0ms);
}

}  // namespace

WakeQueue::WakeQueue(AgentServices& services, Wake wake) : services_(services), wake_(std::move(wake)) {
  services.wiring.current()->serve(hooks::wake, [this](const Value& args) {
    for (const HostName& host : decode<WakeRequest>(args).value_or(WakeRequest()).hosts) ask(host, true);
  });
}

void WakeQueue::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void WakeQueue::ask(const HostName& host, bool is_for_request) {
  const std::optional<Sleeper> sleeper = services_.sleepers.find(host);
  if (!sleeper || sleeper->is_awake || sleeper->is_waking || is_backing_off(*sleeper)) return;
  const Lane usual = is_for_request ? Lane::request : Lane::timer;
  const Lane lane = sleeper->phase == SleepPhase::evicted ? Lane::restore : usual;
  const Lock lock(mutex_);
  const auto [found, is_new] = asked_.try_emplace(host, lane);
  if (!is_new && (lane != Lane::request || std::exchange(found->second, lane) == lane)) return;
  queues_[lane].push_back(host);
  waker_.wake();
}

// Returns the time until the next look. That grows with the number of due rows, since those of stopped
// instances come up every time.
Duration WakeQueue::ask_for_due_timers(Task& task) {
  if (services_.sleepers.count() == 0) return timer_poll_interval;
  int64_t seen = 0;
  for (RowQuery query{.limit = due_rows_to_a_page, .due_by = task.now()};;) {
    const std::vector<Row> rows = task.call(hooks::registry_rows, query).value_or(Rows()).rows;
    for (const Row& row : rows) {
      if (row.hold.empty() && row.next_due && row.next_due <= query.due_by) ask(row.host, false);
    }
    seen += std::ssize(rows);
    if (std::ssize(rows) != due_rows_to_a_page || rows.back().host.str() <= query.after) break;
    query.after = rows.back().host.str();
  }
  return std::max(timer_poll_interval, Duration(seen / 4));
}

void WakeQueue::wake_when_unlocked(const HostName& host, const std::stop_token& stop) const {
  Waker never;
  Backoff pauses(1ms, 8ms);
  for (const Deadline patience(lock_patience); !patience.passed() && !stop.stop_requested();
       never.sleep(stop, pauses.next())) {
    const Result<FileLock> lock = services_.disk.try_lock_host(host);
    if (!lock) continue;
    if (services_.sleepers.contains(host)) wake_(ScopedTask(services_.wiring, stop).task(), host);
    return;
  }
}

std::optional<WakeQueue::Lane> WakeQueue::next_lane(const std::list<Running>& running, int64_t slots) {
  const auto has_slot = [](const Running& each) { return !each.slot_until.passed(); };
  const int64_t taken = std::ranges::count_if(running, has_slot);
  if (taken >= slots) return std::nullopt;
  const bool has_requests = !queues_[Lane::request].empty();
  for (const Lane lane : {Lane::timer, Lane::restore}) {
    // A restore uses the network and the disk for as long as it lasts.
    const int64_t in_lane = std::ranges::count_if(running, [&](const Running& each) {
      return each.lane == lane && (lane == Lane::restore || has_slot(each));
    });
    // One slot goes to each of these first, so that a flood of requests keeps no timer from firing.
    const bool goes_first = !has_requests || (in_lane == 0 && taken > 0);
    if (!queues_[lane].empty() && goes_first && in_lane < std::max<int64_t>(1, slots / 2)) return lane;
  }
  return has_requests ? std::optional(Lane::request) : std::nullopt;
}

void WakeQueue::start_next(std::list<Running>& running, const Config& config) {
  const Lock lock(mutex_);
  while (const std::optional<Lane> found = next_lane(running, config.max_wakes)) {
    const Lane lane = *found;
    const HostName host = std::move(queues_[lane].front());
    queues_[lane].pop_front();
    const auto asked = asked_.find(host);
    if (asked == asked_.end() || asked->second != lane ||
        std::ranges::count(running, host, &Running::host) > 0)
      continue;
    Running& next = running.emplace_back();
    next.host = host;
    next.lane = lane;
    next.slot_until = Deadline(slot_time(config, services_.sleepers.find(host).value_or(Sleeper()).app));
    next.thread = std::jthread([this, &next](const std::stop_token& stop) {
      wake_when_unlocked(next.host, stop);
      const Lock ending(mutex_);
      asked_.erase(next.host);
      next.is_done = true;
      waker_.wake();
    });
  }
}

void WakeQueue::run(const std::stop_token& stop) {
  std::list<Running> running;
  for (Deadline next_poll; !stop.stop_requested(); waker_.sleep(stop, next_poll.left())) {
    running.remove_if([](const Running& each) { return each.is_done.load(); });
    ScopedTask scoped(services_.wiring, stop);
    start_next(running, scoped.task().wiring().config());
    if (next_poll.passed()) next_poll = Deadline(ask_for_due_timers(scoped.task()));
  }
  for (Running& each : running) each.thread.request_stop();
}

}  // namespace rehome
