// The `timer` commands: add, list and remove.
#include <algorithm>

#include "core/protocol/records.h"
#include "core/protocol/stub_rules.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/host_selection.h"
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

Refusal held_by_move(const HostName& host) {
  return refusal(RefusalCode::move_in_flight, "{} is held by a move; try again when that has ended", host);
}

// Returns the instance's row, and refuses on any box but the holder, whose registry alone has the timers. The
// row's `hold` is the one under which timers may be changed. That is none, or the hold of a move that is
// probing the app, unless a stub would keep a rollback from bringing the change back.
Refusable<Row> row_on_holder(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  Task& task = *TRY(cli.task());
  const Record record = TRY(read_instance(task, host));
  if (record.holder != cli.config().box.name) {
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

Refusable<Exit> print_timers(Cli& cli, const HostName& host) {
  std::vector<TimerLine> lines;
  TableRows rows{{"TIMER", "EVERY", "POST", "NEXT DUE"}};
  for (const Timer& timer : TRY(locally(TRY(cli.task())->call(hooks::registry_timers, {host}))).timers) {
    lines.push_back({timer.name, format_duration(timer.every), timer.every.count(), timer.post, timer.due});
    rows.push_back({timer.name.str(), lines.back().every, timer.post, timer.due.str()});
  }
  return cli.print(encode(lines), table(rows));
}

Refusable<Timer> timer_from_args(const CommandArgs& args) {
  const TimerName name = TRY(args.as<TimerName>("NAME"));
  const std::optional<Duration> every = TRY(args.duration("--every", shortest_interval));
  const std::string path = args["--post"];
  const bool is_printable = std::all_of(path.begin(), path.end(), [](char c) { return c > ' ' && c <= '~'; });
  if (!path.starts_with('/') || !is_printable || path.size() > longest_path) {
    return refuse(RefusalCode::invalid_request,
                  "--post takes a path such as /cron/hourly, percent-encoded if need be");
  }
  return Timer{name, every.value(), path};
}

Refusable<Exit> add_timer(Cli& cli, const CommandArgs& args) {
  Timer timer = TRY(timer_from_args(args));
  const Row row = TRY(row_on_holder(cli, args));
  if (row.port == 0)
    return refuse(RefusalCode::invalid_request, "app {} has no `port` for a timer to post to", row.app);
  Task& task = *TRY(cli.task());
  timer.due = task.now() + timer.every;
  const Result<Nothing> put = task.call(hooks::registry_put_timer, {row.host, timer, row.hold});
  if (failed_with(put, Code::conflict)) return tl::unexpected(held_by_move(row.host));
  TRY(locally(put));
  return print_timers(cli, row.host);
}

Refusable<Exit> remove_timer(Cli& cli, const CommandArgs& args) {
  const TimerName name = TRY(args.as<TimerName>("NAME"));
  const Row row = TRY(row_on_holder(cli, args));
  const Result<Nothing> removed =
      TRY(cli.task())->call(hooks::registry_remove_timer, {row.host, name, row.hold});
  if (failed_with(removed, Code::conflict)) return tl::unexpected(held_by_move(row.host));
  if (failed_with(removed, Code::not_found))
    return refuse(RefusalCode::not_found, "{} has no timer {}", row.host, name);
  TRY(locally(removed));
  return print_timers(cli, row.host);
}

Refusable<Exit> list_timers(Cli& cli, const CommandArgs& args) {
  return print_timers(cli, TRY(row_on_holder(cli, args)).host);
}

}  // namespace

void add_timer_commands(const CommandBuilder& top) {
  const CommandBuilder timer = top.group("timer", "Scheduled POSTs to an instance; give these on its box");
  const Parameter name{"NAME", "", "The timer", true};
  add_host_command(timer, "add", "Add a timer, or replace the one of that name", add_timer, {.then = name})
      .required("--every", "DURATION", "Such as 30s, 5m or 1d")
      .required("--post", "PATH", "Such as /cron/hourly")
      .example("shop.example.com cleanup --every 1h --post /cron/cleanup");
  add_host_command(timer, "list", "Show an instance's timers", list_timers);
  add_host_command(timer, "remove", "Remove a timer", remove_timer,
                   {.deed = "remove the timer of", .then = name, .skips = RefusalCode::not_found})
      .example("shop.example.com cleanup");
}

}  // namespace rehome
