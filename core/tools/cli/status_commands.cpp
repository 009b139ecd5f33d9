// The commands that say how the deployment is doing: `status` and `instance list`.
#include <algorithm>

#include "core/agent/deployment.h"
#include "core/host/store_deadline.h"
#include "core/protocol/overview.h"
#include "core/protocol/records.h"
#include "core/protocol/served.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/screen.h"
#include "sdk/internal/box/rows.h"

namespace rehome {
namespace {

// These commands are run when something is wrong, so they must not wait long for a store that hangs.
constexpr Duration status_store_silence = 10s;
// Without --all, `status` shows this many problems and this many moves, so that it stays one screen.
constexpr size_t most_status_lines = 8;

using SpanRows = std::vector<std::vector<Span>>;

struct Inventory {
  std::vector<Record> records;
  FleetSnapshot snapshot;  // Its instances are in the order of `records`.
};

Refusable<Inventory> read_inventory(Cli& cli) {
  StoreDeadline deadline;
  deadline.set_silence_limit(status_store_silence);
  Task task(*TRY(cli.task()), Task::no_deadline);
  task.bound_store_calls(&deadline);
  TRY(check_store_exists(task, cli.config().box));
  std::vector<HostName> unreadable;
  Inventory inventory{TRY(read_instances(task, &unreadable))};
  inventory.snapshot = TRY(read_snapshot(task, cli.config(), inventory.records));
  inventory.snapshot.unreadable = std::move(unreadable);
  return inventory;
}

std::string quantity(int64_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<Span> column_heads(std::initializer_list<const char*> names) {
  std::vector<Span> row;
  for (const char* name : names) row.push_back({name, Ink::dim});
  return row;
}

Span move_state_span(const InstanceStatus& instance) {
  if (!instance.move) return {};
  if (instance.stuck) return {"stuck", Ink::red};
  if (instance.move->failed) return {text("{}, failed", instance.move_state), Ink::red};
  return {text("{}", instance.move_state)};
}

void show_more(Screen& screen, size_t count, size_t limit) {
  if (count > limit)
    screen.add_line({{text("  and {} more; `rehome status --all` shows them", count - limit), Ink::dim}});
}

void show_problems(Screen& screen, const Overview& overview, size_t limit) {
  const std::vector<Problem>& problems = overview.problems;
  if (problems.empty()) return screen.add_line({{"All is well.", Ink::green}});
  const int64_t errors = std::ranges::count(problems, Severity::error, &Problem::severity);
  const int64_t warnings = std::ssize(problems) - errors;
  std::vector<std::string> counts;
  if (errors > 0) counts.push_back(quantity(errors, "error"));
  if (warnings > 0) counts.push_back(quantity(warnings, "warning"));
  screen.add_line({{"Problems: " + join(counts), Ink::bold}});
  for (const Problem& problem : std::span(problems).first(std::min(limit, problems.size()))) {
    screen.add_line(
        {{text("  {:<9}", problem.severity), problem.severity == Severity::error ? Ink::red : Ink::amber},
         {problem.host ? problem.host->str() : text("box {}", problem.box.value()), Ink::bold},
         {": " + problem.summary}});
    screen.add_line(
        {{problem.run_on ? text("{:11}run on {}: ", "", *problem.run_on) : text("{:11}run: ", ""), Ink::dim},
         {problem.command}});
  }
  show_more(screen, problems.size(), limit);
}

void show_boxes(Screen& screen, const Overview& overview) {
  if (overview.boxes.empty()) return screen.add_line({{"No box has joined. Run `rehome agent` on one."}});
  SpanRows rows{column_heads({"BOX", "REGION", "LAST HEARD", "INSTANCES", "MOVES", "VERSION"})};
  for (const BoxStatus& box : overview.boxes) {
    Span heard{short_age(box.heard_ms) + " ago", Ink::green};
    if (box.contact != Contact::heard)
      heard = {text("{}, {}", heard.words, box.contact),
               box.contact == Contact::late ? Ink::amber : Ink::red};
    rows.push_back({{box.box.str()},
                    {box.region.str()},
                    heard,
                    {text("{}{}", box.instances, box.asleep > 0 ? text(" ({} asleep)", box.asleep) : "")},
                    {text("{}", box.moving)},
                    {box.version},
                    {box.cordoned ? "cordoned" : "", Ink::amber}});
  }
  screen.add_table(rows);
}

void show_moves(Screen& screen, const Overview& overview, size_t limit) {
  const std::vector<InstanceStatus>& moves = overview.moves;
  screen.add_line(
      {{"Moves      ", Ink::bold}, {moves.empty() ? "none" : text("{} in flight", moves.size())}});
  SpanRows rows;
  for (const InstanceStatus& each : std::span(moves).first(std::min(limit, moves.size()))) {
    const MoveSummary& move = each.move.value();
    rows.push_back({{each.host.str()},
                    {text("{} to {}", move.source, move.target)},
                    {text("{}", move.mode)},
                    move_state_span(each),
                    {text("app {}", each.health), ink_of(each.health)},
                    {text("began {} ago", short_age(move.age_ms))}});
  }
  screen.add_table(rows, "  ");
  show_more(screen, moves.size(), limit);
}

void show_totals(Screen& screen, const Overview& overview) {
  std::vector<Span> instances{{"Instances  ", Ink::bold}};
  for (const std::string_view name : names_of<HealthState>()) {
    const auto count = overview.health.find(std::string(name));
    if (count == overview.health.end()) continue;
    if (instances.size() > 1) instances.push_back({", "});
    instances.push_back({text("{} {}", count->second, name), ink_of(enum_named<HealthState>(name).value())});
  }
  if (overview.instances == 0) instances.push_back({"none"});
  screen.add_line(instances);
  screen.add_line({{"Standby    ", Ink::bold},
                   {text("{} of {} with a copy, ", overview.standby_copies, overview.instances)},
                   overview.standby_overdue > 0 ? Span{text("{} overdue", overview.standby_overdue), Ink::red}
                                                : Span{"none overdue"}});
  screen.add_line({{"Pages      ", Ink::bold},
                   overview.pending_pages > 0 ? Span{text("{} pending", overview.pending_pages), Ink::red}
                                              : Span{"none pending"}});
}

Refusable<Exit> show_overview(Cli& cli, const CommandArgs& args) {
  const Overview overview = overview_of(TRY(read_inventory(cli)).snapshot);
  const size_t limit = args.has("--all") ? SIZE_MAX : most_status_lines;
  Screen screen;
  show_problems(screen, overview, limit);
  screen.add_line();
  show_boxes(screen, overview);
  screen.add_line();
  show_totals(screen, overview);
  show_moves(screen, overview, limit);
  const Exit printed = cli.wants_json() ? cli.print(encode(overview), "") : screen.print();
  return printed == Exit::done && !overview.ok ? Exit::unwell : printed;
}

// The conditions of `instance list`, which must all hold.
struct InstanceFilter {
  std::vector<HealthState> health;
  std::optional<AppName> app;
  std::optional<BoxName> box;
  bool is_moving = false;
  bool needs_attention = false;

  bool matches(const InstanceStatus& instance) const {
    return (health.empty() || std::ranges::count(health, instance.health) > 0) &&
           (!app || instance.app == app) && (!box || instance.box == box) && (!is_moving || instance.move) &&
           (!needs_attention || instance.needs_attention());
  }
};

Refusable<InstanceFilter> instance_filter_in(const CommandArgs& args) {
  InstanceFilter filter{.is_moving = args.has("--moving"), .needs_attention = args.has("--problems")};
  for (const std::string& word : args.all("--health")) {
    const std::optional<HealthState> health = enum_named<HealthState>(word);
    if (!health)
      return refuse(RefusalCode::invalid_request, "--health takes any of {}", join(names_of<HealthState>()));
    filter.health.push_back(*health);
  }
  if (args.has("--app")) filter.app = TRY(args.as<AppName>("--app"));
  if (args.has("--box")) filter.box = TRY(args.as<BoxName>("--box"));
  return filter;
}

// A mistyped name would match nothing, and that would read as "no instance has a problem".
Refusable<void> check_filter_names(const InstanceFilter& filter, const FleetSnapshot& snapshot) {
  if (filter.box && snapshot.fleet.find(*filter.box) == nullptr &&
      std::ranges::count(snapshot.instances, *filter.box, &InstanceStatus::box) == 0)
    return refuse(RefusalCode::not_found, "there is no box {}; see `rehome box list`", *filter.box);
  const auto declares_app = [&](const auto& box) { return box.second.app(*filter.app) != nullptr; };
  if (filter.app && std::ranges::none_of(snapshot.fleet.boxes, declares_app) &&
      std::ranges::count(snapshot.instances, *filter.app, &InstanceStatus::app) == 0)
    return refuse(RefusalCode::app_unknown, "no box knows an app {}; see `rehome box list`", *filter.app);
  return {};
}

std::vector<Span> instance_row(const InstanceStatus& instance, const Fleet& fleet) {
  // A box publishes neither size nor standby copy of the instances that have slept longest.
  const bool is_unlisted = instance.health == HealthState::asleep &&
                           entry_for(fleet.find(instance.box)->hosts, instance.host) == nullptr;
  const char* absent = is_unlisted ? "?" : "-";
  Span standby{instance.standby_age_ms ? short_age(*instance.standby_age_ms) : absent};
  if (instance.standby_overdue)
    standby = {instance.standby_age_ms ? standby.words + ", overdue" : "overdue", Ink::red};
  return {{instance.host.str()},
          {instance.app.str()},
          {instance.box.str()},
          {text("{}", instance.health), ink_of(instance.health)},
          {text("{}", instance.restarts)},
          {instance.bytes ? format_bytes(*instance.bytes) : absent},
          standby,
          move_state_span(instance)};
}

Refusable<Value> listed_fields(Task& task, const Record& record, const InstanceStatus& instance,
                               const std::optional<Row>& row) {
  Value fields = TRY(instance_fields(task, record, row));
  const Value status = encode(instance);
  for (const char* name : {"health", "reason", "restarts", "last_exit", "last_exit_at", "bytes",
                           "standby_age_ms", "standby_overdue", "problems"})
    fields.add(name, status[name]);
  return fields;
}

Refusable<Exit> list_instance_health(Cli& cli, const CommandArgs& args) {
  const InstanceFilter filter = TRY(instance_filter_in(args));
  const Inventory inventory = TRY(read_inventory(cli));
  TRY(check_filter_names(filter, inventory.snapshot));
  Task& task = *TRY(cli.task());
  std::map<HostName, std::optional<Row>> local_rows;
  if (cli.wants_json()) TRY(locally(for_each_row(task, [&](const Row& row) { local_rows[row.host] = row; })));
  Value listed = Value::list();
  SpanRows rows{column_heads({"HOST", "APP", "BOX", "HEALTH", "RESTARTS", "SIZE", "STANDBY", "MOVE"})};
  for (size_t i = 0; i < inventory.records.size(); ++i) {
    const InstanceStatus& instance = inventory.snapshot.instances.at(i);
    if (!filter.matches(instance)) continue;
    if (cli.wants_json()) {
      listed.append(TRY(listed_fields(task, inventory.records[i], instance, local_rows[instance.host])));
    } else {
      rows.push_back(instance_row(instance, inventory.snapshot.fleet));
    }
  }
  Screen screen;
  screen.add_table(rows);
  const Exit printed = cli.wants_json() ? cli.print(listed, "") : screen.print();
  return inventory.snapshot.unreadable.empty() ? printed : Exit::error;
}

}  // namespace

void add_status_command(const CommandBuilder& top) {
  top.command("status", "Show the problems, boxes, instances and moves; exit with 5 unless all is well",
              show_overview)
      .flag("--all", "Show every problem and move, however many there are");
}

void add_instance_list_command(const CommandBuilder& instance) {
  instance
      .command("list", "Show each instance's health, restarts, size and standby age", list_instance_health)
      .list("--health", "STATE", "Only those in one of these states, such as unhealthy, stopped or asleep")
      .option("--app", "APP", "Only this app's")
      .option("--box", "NAME", "Only those that this box holds")
      .flag("--moving", "Only those with a move in flight")
      .flag("--problems", "Only those that have a problem, or whose health is unknown")
      .example("--app shop --problems");
}

}  // namespace rehome
