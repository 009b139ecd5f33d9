#include <algorithm>

#include "core/protocol/records.h"
#include "core/protocol/stub_rules.h"
#include "core/tools/cli/commands.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome {
namespace {

constexpr Duration shortest_interval = 100ms;
constexpr size_t longest_path = 2000;

struct TimerLine {
  TimerName name;
  std::string every;
  int64_t every_ms = 0;
  std::string post;
  Time next_due;
  REHOME_FIELDS(name, every, every_ms, post, next_due)
};

Refusal is_moving(const HostName& host) {
  return refusal(RefusalCode::move_in_flight, "{} is held by a move; try again when that has ended", host);
}

// Timers are in the holder's registry, and nowhere else. The row comes with the hold under which they may
// be changed: none, or that of a move which is probing the app, unless a stub would keep a rollback from
// bringing the change home.
Refusable<Row> row_on_holder(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  Task& task = *TRY(shell.task());
  const Record record = TRY(read_instance(task, host));
  if (record.holder != shell.config().box.name) {
    return refuse(RefusalCode::wrong_box, "the timers of {} are on box {}; run this there", host,
                  record.holder);
  }
  std::optional<Row> row = TRY(locally(task.call(hooks::registry_row, {host}))).row;
  if (row && (record.state() != State::probing || row->hold != record.move->id.str() ||
              std::ranges::any_of(record.move->stubs, skips_schedule)))
    row->hold.clear();
  if (row && row->incarnation == record.incarnation) return *row;
  return refuse(RefusalCode::failed, "this box has no row for {} yet; let its agent run", host);
}

Refusable<Exit> print_timers(Shell& shell, const HostName& host) {
  std::vector<TimerLine> lines;
  std::vector<std::vector<std::string>> rows{{"TIMER", "EVERY", "POST", "NEXT DUE"}};
  for (const Timer& timer : TRY(locally(TRY(shell.task())->call(hooks::registry_timers, {host}))).timers) {
    lines.push_back({timer.name, format_duration(timer.every), timer.every.count(), timer.post, timer.due});
    rows.push_back({timer.name.str(), lines.back().every, timer.post, timer.due.str()});
  }
  return shell.print(encode(lines), table(rows));
}

Refusable<Timer> timer_given(const Words& words) {
  const TimerName name = TRY(words.as<TimerName>("NAME"));
  const std::optional<Duration> every = TRY(words.duration("--every", shortest_interval));
  const std::string path = words["--post"];
  const bool is_printable = std::all_of(path.begin(), path.end(), [](char c) { return c > ' ' && c <= '~'; });
  if (!path.starts_with('/') || !is_printable || path.size() > longest_path) {
    return refuse(RefusalCode::invalid_request,
                  "--post takes a path such as /cron/hourly, percent-encoded if need be");
  }
  return Timer{name, every.value(), path};
}

Refusable<Exit> add(Shell& shell, const Words& words) {
  Timer timer = TRY(timer_given(words));
  const Row row = TRY(row_on_holder(shell, words));
  if (row.port == 0)
    return refuse(RefusalCode::invalid_request, "app {} has no `port` for a timer to post to", row.app);
  Task& task = *TRY(shell.task());
  timer.due = task.now() + timer.every;
  const Result<Nothing> put = task.call(hooks::registry_put_timer, {row.host, timer, row.hold});
  if (failed_with(put, Code::conflict)) return tl::unexpected(is_moving(row.host));
  TRY(locally(put));
  return print_timers(shell, row.host);
}

Refusable<Exit> remove(Shell& shell, const Words& words) {
  const TimerName name = TRY(words.as<TimerName>("NAME"));
  const Row row = TRY(row_on_holder(shell, words));
  const Result<Nothing> removed =
      TRY(shell.task())->call(hooks::registry_remove_timer, {row.host, name, row.hold});
  if (failed_with(removed, Code::conflict)) return tl::unexpected(is_moving(row.host));
  if (failed_with(removed, Code::not_found))
    return refuse(RefusalCode::not_found, "{} has no timer {}", row.host, name);
  TRY(locally(removed));
  return print_timers(shell, row.host);
}

Refusable<Exit> list_timers(Shell& shell, const Words& words) {
  return print_timers(shell, TRY(row_on_holder(shell, words)).host);
}

}  // namespace

void add_timer_commands(const Menu& top) {
  const Menu timer = top.group("timer", "Scheduled POSTs to an instance; give these on its box");
  timer.command("add", "Add a timer, or replace the one of that name", add)
      .argument("HOST", "The instance")
      .argument("NAME", "The timer")
      .required("--every", "DURATION", "Such as 30s, 5m or 1d")
      .required("--post", "PATH", "Such as /cron/hourly")
      .example("shop.example.com cleanup --every 1h --post /cron/cleanup");
  timer.command("list", "Show an instance's timers", list_timers)
      .argument("HOST", "The instance")
      .example("shop.example.com");
  timer.command("remove", "Remove a timer", remove)
      .argument("HOST", "The instance")
      .argument("NAME", "The timer")
      .example("shop.example.com cleanup");
}

}  // namespace rehome
