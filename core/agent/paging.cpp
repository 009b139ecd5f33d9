#include "core/agent/paging.h"

#include <algorithm>

#include "core/host/arming.h"
#include "core/notify/outbox.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {
namespace {

constexpr Duration pace_without_disk = 1s;

// Whether a reload left the pager as it was. The two wirings share each plugin whose entry is unchanged.
bool is_same_pager(const Wiring& old, const Wiring& now, const std::string& pager) {
  const Binding* before = old.observer_binding(hooks::page, pager);
  const Binding* after = now.observer_binding(hooks::page, pager);
  return before != nullptr && after != nullptr && before->command == after->command &&
         before->timeout == after->timeout &&
         (before->kind != Binding::Kind::plugins || &old.plugin(pager) == &now.plugin(pager));
}

}  // namespace

struct Paging::Sender {
  std::shared_ptr<Wiring> wiring;  // The wiring that was in force when it started.
  std::atomic<bool> done = false;
  std::jthread thread;
};

Paging::Paging(const CurrentWiring& current_wiring)
    : wiring_(current_wiring),
      disk_(current_wiring.current()->config().box.data_dir),
      outbox_(disk_.page_outbox()) {
  outbox_.flush(ScopedTask(wiring_).task());
  thread_ = std::jthread([this](const std::stop_token& stop) { dispatch(stop); });
}

// Tries once more to save the pages that are only in memory.
Paging::~Paging() {
  thread_ = {};
  outbox_.flush(ScopedTask(wiring_).task());
}

void Paging::raise(const InstanceAlert& alert) {
  if (outbox_.raise(ScopedTask(wiring_).task(), alert)) waker_.wake();
}

void Paging::raise_local(const InstanceAlert& alert) {
  if (outbox_.raise_local(ScopedTask(wiring_).task(), alert)) waker_.wake();
}

void Paging::raise_resolved(const InstanceAlert& alert) {
  if (outbox_.raise_resolved(ScopedTask(wiring_).task(), alert)) waker_.wake();
}

void Paging::raise_for_role(const InstanceAlert& alert) {
  if (!alert.alert.ended) return raise_local(alert);
  const auto is_first = [&](const Firing& firing) {
    return firing.page.rule == alert.alert.rule && firing.page.move == alert.move && firing.occasion == 0;
  };
  if (outbox_.resolve(ScopedTask(wiring_).task(), alert.host, is_first)) waker_.wake();
}

std::optional<std::vector<BoxName>> Paging::run_watch_role(Task& task, std::vector<Record> records) {
  const Config& config = task.wiring().config();
  WatchRequest request{std::move(records), config.moves.deadlines.release};
  for (const Firing& firing : outbox_.firings()) {
    const Page& page = firing.page;
    const InstanceAlert fired{page.host, page.move, {.rule = page.rule, .occasion = firing.occasion}};
    if (firing.is_untaken()) request.untaken.push_back(fired);
    if (firing.is_open()) request.open.push_back(fired);
  }
  const Result<WatchAnswer> seen = arming_of(task.wiring(), hooks::watch).armed
                                       ? task.call(hooks::watch, request)
                                       : WatchAnswer{{}, std::vector<BoxName>()};
  if (!seen && !failed_with(seen, Code::cancelled)) task.log(Level::warning, text("watch: {}", seen.error()));
  std::set<Path> standing;
  for (const InstanceAlert& alert : seen.value_or(WatchAnswer()).alerts) {
    raise(alert);
    standing.insert(Firing::of(alert, config.box.name, {}).file());
  }
  const auto may_recur = [&](const Firing& firing) { return !seen || standing.contains(firing.file()); };
  if (sweep_outbox(task, outbox_, disk_, may_recur)) waker_.wake();
  return seen ? seen->holders_of_interest : std::nullopt;
}

std::set<HostName> Paging::hosts_with_open(std::string_view rule) const {
  std::set<HostName> hosts;
  for (const Firing& firing : outbox_.firings()) {
    if (firing.is_open() && firing.page.rule == rule) hosts.insert(firing.page.host);
  }
  return hosts;
}

int64_t Paging::pending() const {
  return std::ranges::count_if(outbox_.firings(), [](const Firing& firing) {
    return std::ranges::any_of(firing.deliveries, [](const Delivery& each) { return !each.receipt; });
  });
}

void Paging::on_reload() {
  rewired_ = true;
  waker_.wake();
}

void Paging::dispatch(const std::stop_token& stop) {
  std::map<std::string, Sender> senders;
  while (!stop.stop_requested()) {
    Duration wait = 0ms;
    {
      const bool is_rewired = rewired_.exchange(false);
      const std::shared_ptr<Wiring> wiring = wiring_.current();
      Task task(*wiring, stop);
      if (is_rewired) {
        for (auto& [pager, sender] : senders) {
          if (!is_same_pager(*sender.wiring, *wiring, pager)) sender.thread.request_stop();
        }
        outbox_.hurry(task, task.now());
      }
      wait = start_senders(wiring, task, senders);
    }
    waker_.sleep(stop, wait);
  }
  for (auto& [pager, sender] : senders) sender.thread.request_stop();
}

// Starts a thread for each pager that has a page due. Returns the time until it must be called again.
Duration Paging::start_senders(const std::shared_ptr<Wiring>& wiring, Task& task,
                               std::map<std::string, Sender>& senders) {
  std::erase_if(senders, [](const auto& each) { return each.second.done.load(); });
  // The wall clock may jump, so no wait is long.
  Duration wait = task.wiring().config().moves.heartbeat;
  if (!outbox_.flush(task)) wait = std::min(wait, pace_without_disk);
  const Time now = task.now();
  for (const std::string& pager : task.wiring().observers_of(hooks::page)) {
    const std::optional<Duration> left = outbox_.time_to_attempt(pager, now);
    if (!left || senders.contains(pager)) continue;
    if (*left > 0ms) {
      wait = std::min(wait, *left);
      continue;
    }
    Sender& sender = senders[pager];
    sender.wiring = wiring;
    sender.thread = std::jthread([this, pager, &sender](const std::stop_token& stop) {
      send_all_due(pager, stop);
      sender.done = true;
      waker_.wake();
    });
  }
  return wait;
}

void Paging::send_all_due(const std::string& pager, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    // This task is never cancelled, so the attempt is recorded even if the call to the pager is.
    ScopedTask scoped(wiring_);
    Task& task = scoped.task();
    if (std::ranges::count(task.wiring().observers_of(hooks::page), pager) == 0) return;
    const std::optional<Outbox::Attempt> attempt = outbox_.begin_attempt(task, pager, task.now());
    if (!attempt) return;
    static_cast<void>(task.fault_point("core.page.attempt"));
    Task call(task.wiring(), stop);
    const Result<Value> answer =
        task.wiring().ask_observer(call, hooks::page, pager, encode(attempt->page)).result;
    static_cast<void>(task.fault_point("core.page.sent"));
    outbox_.end_attempt(task, *attempt, answer.map(parse_receipt), task.now());
    if (answer) continue;
    task.log(Level::warning,
             text("{} did not take the page '{}': {}", pager, attempt->page.subject, answer.error()));
    // The call was cancelled, which is not the pager's fault, so the retry is not delayed.
    if (stop.stop_requested()) outbox_.hurry(task, task.now(), attempt);
  }
}

}  // namespace rehome
