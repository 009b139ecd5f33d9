// The `timer` commands: add, list and remove.
#include <algorithm>

#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "core/protocol/stub_rules.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/host_selection.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/sleep_note.h"
#include "sdk/internal/schedule/cron.h"
#include "sdk/internal/schedule/next_firing.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

constexpr Duration shortest_interval = 100ms;
constexpr size_t longest_path = 2000;

struct TimerLine {
  TimerName name;
  std::optional<std::string> every;  // These two are unset for a cron timer, and the last two for any other.
  std::optional<int64_t> every_ms;
  std::string post;
  Time next_due;
  std::optional<std::string> cron;
  std::optional<std::string> time_zone;
  REHOME_FIELDS(name, every, every_ms, post, next_due, cron, time_zone)
};

TimerLine timer_line(const Timer& timer) {
  if (timer.cron.empty())
    return {timer.name, format_duration(timer.every), timer.every.count(), timer.post, timer.due};
  return {timer.name, std::nullopt, std::nullopt, timer.post, timer.due, timer.cron, timer.time_zone};
}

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
  TableRows rows{{"TIMER", "SCHEDULE", "POST", "NEXT DUE"}};
  for (const Timer& timer : TRY(locally(TRY(cli.task())->call(hooks::registry_timers, {host}))).timers) {
    const TimerLine& line = lines.emplace_back(timer_line(timer));
    const std::string schedule =
        line.every ? "every " + *line.every : text("{} ({})", timer.cron, timer.time_zone);
    rows.push_back({timer.name.str(), schedule, timer.post, timer.due.str()});
    if (const Result<Time> next = next_firing(timer, timer.due); !next)
      cli.advise("warning: " + next.error().reason);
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
  if (args.has("--every") == args.has("--cron"))
    return refuse(RefusalCode::invalid_request, "give one of --every DURATION and --cron EXPRESSION");
  if (every && args.has("--time-zone"))
    return refuse(RefusalCode::invalid_request, "--time-zone goes with --cron; an interval has none");
  if (every) return Timer{name, *every, path};
  const Result<CronSchedule> schedule = CronSchedule::parse(args["--cron"]);
  if (!schedule) return refuse(RefusalCode::invalid_request, "--cron: {}", schedule.error().reason);
  const std::string zone = args.has("--time-zone") ? args["--time-zone"] : default_time_zone;
  if (const Status known = check_time_zone(zone); !known)
    return refuse(RefusalCode::invalid_request, "--time-zone: {}", known.error().reason);
  return Timer{.name = name, .post = path, .cron = schedule->str(), .time_zone = zone};
}

Refusable<void> check_takes_cron_timer(Task& task, const HostName& host) {
  const Record record = TRY(read_instance(task, host));
  // Before the stop, a move has checked that its other box can fire the timers that there were then.
  if (record.move) return tl::unexpected(held_by_move(host));
  // After an upgrade, the agent may still be one that would refuse a registry with a cron timer.
  const std::optional<FleetEntry> entry = TRY(read_fleet_entry(task, record.holder));
  if (!entry || entry->signed_off || entry->fires_cron_timers) return {};
  return refuse(RefusalCode::box_too_old,
                "this box's agent is rehome {}, which cannot fire a cron timer; restart it", entry->version);
}

// The agent looks at a sleeping instance only when its record changes. It then brings the standby copy up to
// date, timers included.
void refresh_copy_of_sleeper(Cli& cli, Task& task, const HostName& host) {
  if (!is_present(sleep_note_file(Disk(cli.config().box.data_dir), host)).value_or(true)) return;
  if (const Refusable<Record> touched = touch_record(task, host); !touched) {
    cli.advise(text("warning: a copy of {} in the store lacks this change until it next wakes: {}", host,
                    touched.error().error));
  }
}

Refusable<Exit> add_timer(Cli& cli, const CommandArgs& args) {
  Timer timer = TRY(timer_from_args(args));
  const Row row = TRY(row_on_holder(cli, args));
  // A sleeping instance may have given its port up.
  if (row.port == 0 && locate_instance(cli.config(), row.host, row.app, row).app.ports.first == 0)
    return refuse(RefusalCode::invalid_request, "app {} has no `port` for a timer to post to", row.app);
  Task& task = *TRY(cli.task());
  if (!timer.cron.empty()) TRY(check_takes_cron_timer(task, row.host));
  timer.due = task.now();
  timer.due = TRY(locally(next_firing(timer, timer.due)));
  const Result<Nothing> put = task.call(hooks::registry_put_timer, {row.host, timer, row.hold});
  if (failed_with(put, Code::conflict)) return tl::unexpected(held_by_move(row.host));
  TRY(locally(put));
  refresh_copy_of_sleeper(cli, task, row.host);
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
  refresh_copy_of_sleeper(cli, *TRY(cli.task()), row.host);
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
      .option("--every", "DURATION", "Such as 30s, 5m or 1d")
      .option("--cron", "EXPRESSION",
              "Instead of --every: five fields, such as '30 2 * * mon-fri', or @daily")
      .option("--time-zone", "ZONE", "With --cron: an IANA name, such as Europe/Berlin; else UTC")
      .abbreviated("--tz")
      .required("--post", "PATH", "Such as /cron/hourly")
      .example("shop.example.com cleanup --every 1h --post /cron/cleanup");
  add_host_command(timer, "list", "Show an instance's timers", list_timers);
  add_host_command(timer, "remove", "Remove a timer", remove_timer,
                   {.deed = "remove the timer of", .then = name, .skips = RefusalCode::not_found})
      .example("shop.example.com cleanup");
}

}  // namespace rehome
