// The `instance` commands.
#include <algorithm>

#include "core/agent/app_checks.h"
#include "core/agent/deployment.h"
#include "core/agent/placement.h"
#include "core/host/arming.h"
#include "core/protocol/fleet.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/holder_watch.h"
#include "core/tools/cli/host_selection.h"
#include "core/tools/operations/store_loss.h"
#include "core/tools/operations/wishes.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/sleep_note.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

// One instance in the output. The fields from `dir` on describe the box that runs the command.
struct InstanceLine {
  HostName host;
  AppName app;
  BoxName box;
  Region region;
  int64_t generation = 0;
  std::string account;
  Incarnation incarnation;
  Wish wanted = Wish::running;
  State move_state = State::none;
  std::optional<Path> dir;
  std::optional<int64_t> port;
  bool running = false;
  std::optional<int64_t> pid;
  std::optional<Path> env_file;
  std::optional<Path> log;
  std::optional<std::string> replication;
  std::optional<EnvFormat> env_format;
  REHOME_FIELDS(host, app, box, region, generation, account, incarnation, wanted, move_state, dir, port,
                running, pid, env_file, log, replication, env_format)
};

// Returns the instance's sleep note, if its app has been stopped on this box for it to sleep.
std::optional<SleepNote> note_of_sleeper(const Config& config, const Record& record) {
  std::optional<SleepNote> note =
      load_sleep_note(Disk(config.box.data_dir), record.host, record.incarnation).value_or(std::nullopt);
  return note && note->phase != SleepPhase::drowsy ? note : std::nullopt;
}

Refusable<InstanceLine> instance_line(Task& task, const Record& record, const std::optional<Row>& row) {
  InstanceLine line{record.host,    record.app,         record.holder, record.region, record.generation,
                    record.account, record.incarnation, record.wish,   record.state()};
  if (!row) return line;
  const Instance instance = locate_instance(task.wiring().config(), record.host, row->app, row);
  // Asking the runtime about each sleeping instance would take most of the time of a long list.
  const RunState state = note_of_sleeper(task.wiring().config(), record)
                             ? RunState()
                             : TRY(locally(task.call(hooks::runtime_status, {instance})));
  line.dir = instance.dir;
  if (instance.port != 0) line.port = instance.port;
  line.running = state.running;
  if (state.running && state.pid != 0) line.pid = state.pid;
  line.env_file = instance.env_file;
  if (const auto format = load_env_format(instance.env_format_file))
    line.env_format = format->value_or(EnvFormat::shell);
  if (instance.app.runtime.empty()) line.log = instance.run_dir / "app.log";
  if (const auto interval = row->standby_interval(instance.app))
    line.replication = format_duration(*interval);
  return line;
}

// A box that has forwarded requests for an instance to its holder.
struct Forwarder {
  BoxName box;
  Time last_at;
  Time as_of;  // When the box last published its fleet entry.
  REHOME_FIELDS(box, last_at, as_of)
};

std::vector<Forwarder> forwarders_of(Task& task, const Record& record) {
  std::vector<Forwarder> found;
  const Fleet fleet = read_fleet(task).value_or(Fleet());
  for (const auto& [box, entry] : fleet.boxes) {
    if (!entry.router || box == record.holder) continue;
    for (const ForwardedHost& each : entry.router->forwarded) {
      if (each.host == record.host) found.push_back({box, each.at, entry.at});
    }
  }
  return found;
}

// The holder has the sleep note, which is up to a heartbeat ahead of its fleet entry.
void add_sleep_fields(const Config& config, const Record& record, const ServedHost& served, Value& fields) {
  const std::optional<SleepNote> note = note_of_sleeper(config, record);
  const bool is_asleep =
      record.wish == Wish::running && (record.holder == config.box.name ? note.has_value() : served.asleep);
  fields.add("asleep", encode(is_asleep));
  fields.add("asleep_since", is_asleep && note ? encode(note->since) : Value());
  fields.add("evicted_at", record.eviction ? encode(record.eviction->at) : Value());
  fields.add("eviction_obstacle", encode(note ? note->eviction_obstacle : ""));
}

Refusable<Exit> print_instance(Cli& cli, const Record& record) {
  Task& task = *TRY(cli.task());
  const std::optional<Row> row = TRY(locally(task.call(hooks::registry_row, {record.host}))).row;
  const InstanceLine line = TRY(instance_line(task, record, row));
  Value fields = encode(line);
  const std::optional<FleetEntry> holder = read_fleet_entry(task, record.holder).value_or(std::nullopt);
  const ServedHost health = (holder ? holder->served_or_asleep(record) : std::nullopt).value_or(ServedHost());
  add_sleep_fields(cli.config(), record, health, fields);
  fields.add("problem", encode(health.problem));
  fields.add("restarts", encode(health.restarts));
  fields.add("last_exit", encode(health.last_exit));
  fields.add("last_exit_at", encode(health.last_exit_at));
  const auto copy = task.call(hooks::standby_find, record).value_or(MaybeStandby()).copy;
  fields.add("standby_at", copy ? encode(copy->at) : Value());
  const bool is_stretched = copy && copy->stretched_interval;
  fields.add("stretched_interval",
             is_stretched ? encode(format_duration(*copy->stretched_interval)) : Value());
  TableRows rows;
  for (size_t i = 0; i < fields.keys().size(); ++i) {
    const Value& field = fields.items()[i];
    const std::string shown = field.kind() == Value::Kind::string ? field.as_string() : to_json(field);
    // For an instance on another box, "running false" would mislead.
    const bool applies =
        (fields.keys()[i] != "running" || line.dir) && (fields.keys()[i] != "asleep" || shown == "true");
    if (applies && !field.is_null() && !shown.empty()) rows.push_back({fields.keys()[i], shown});
  }
  const std::vector<Forwarder> forwarders = forwarders_of(task, record);
  fields.add("forwarded", encode(forwarders));
  for (const Forwarder& each : forwarders)
    rows.push_back({"forwarded", text("by {}, last at {} (as of {})", each.box, each.last_at, each.as_of)});
  return cli.print(fields, table(rows));
}

// Among several hosts, one line says enough about an instance that has been changed.
Refusable<Exit> print_change(Cli& cli, const Record& record, const std::string& line) {
  return cli.is_for_several() && !cli.wants_json() ? cli.print({}, line) : print_instance(cli, record);
}

Refusable<Path> path_given(const CommandArgs& args, const char* option) {
  if (!args.has(option)) return Path();
  std::error_code error;
  Path path = std::filesystem::canonical(args[option], error);
  if (error) return refuse(RefusalCode::invalid_request, "{} {}: {}", option, args[option], error.message());
  return path;
}

Refusable<NewInstance> instance_wanted(const CommandArgs& args) {
  NewInstance wanted;
  wanted.host = TRY(args.host());
  if (!args.has("--unit")) wanted.app = TRY(args.as<AppName>("--app"));
  wanted.account = args.has("--account") ? TRY(args.as<AccountName>("--account")).str() : "default";
  wanted.from = TRY(path_given(args, "--from"));
  wanted.env_file = args["--env-file"];
  if (args.has("--env-file") && !is_present(wanted.env_file).value_or(true)) {
    return refuse(RefusalCode::invalid_request, "--env-file {}: there is no such file", wanted.env_file);
  }
  if (args.has("--env-format")) {
    wanted.env_format = enum_named<EnvFormat>(args["--env-format"]);
    if (!wanted.env_format)
      return refuse(RefusalCode::invalid_request, "--env-format takes shell, systemd or dotenv");
    if (!args.has("--env-file")) return refuse(RefusalCode::invalid_request, "--env-format needs --env-file");
  }
  if (args.has("--stopped")) wanted.wish = Wish::stopped;
  wanted.port = TRY(args.number("--port", 1, UINT16_MAX));
  return wanted;
}

Refusable<Exit> create_new_instance(Cli& cli, const CommandArgs& args) {
  const NewInstance wanted = TRY(instance_wanted(args));
  Task& task = *TRY(cli.task());
  const Record record = TRY(create_instance(task, cli.config(), wanted));
  return print_change(cli, record, text("created on box {}", record.holder));
}

// Warns now about whatever would later keep the instance from moving, or from staying on its new box.
void warn_about_adopted(Task& task, const Record& record) {
  const std::optional<Row> row = task.call(hooks::registry_row, {record.host}).value_or(MaybeRow()).row;
  const Instance instance = locate_instance(task.wiring().config(), record.host, record.app, row);
  const Result<std::vector<std::string>> found = warnings_of_runtime(task, instance);
  std::vector<std::string> warnings = found ? *found : std::vector{found.error().str()};
  if (const auto survey = task.call(hooks::archive_survey, {instance.dir, instance.app.selection}); !survey)
    warnings.push_back(text("it cannot move as it is: {}", survey.error()));
  if (const auto outside = task.call(hooks::runtime_outside_databases, {instance});
      outside && !outside->paths.empty())
    warnings.push_back(
        text("it cannot move while it uses the database {}, outside its directory", join(outside->paths)));
  for (const std::string& warning : warnings) Cli::say("warning: " + warning);
}

Refusable<Exit> adopt_instance(Cli& cli, const CommandArgs& args) {
  if (!args.has("--unit") && (!args.has("--app") || args.has("--dir")))
    return refuse(RefusalCode::invalid_request, "give --unit, or else --app with no --dir");
  if (cli.is_for_several() && (args.has("--unit") || args.has("--port")))
    return refuse(RefusalCode::invalid_request,
                  "--unit and --port belong to one instance; adopt one at a time");
  NewInstance wanted = TRY(instance_wanted(args));
  wanted.adopts = true;
  // The config is loaded only after adopt_unit() has added to it.
  const auto adopt_app = [&]() -> Refusable<Record> {
    Task& task = *TRY(cli.task());
    return create_instance(task, cli.config(), wanted);
  };
  const Record record = TRY(args.has("--unit") ? adopt_unit(cli, args, wanted) : adopt_app());
  warn_about_adopted(*TRY(cli.task()), record);
  return print_instance(cli, record);
}

Refusable<Exit> show_instance(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  return print_instance(cli, TRY(read_instance(*TRY(cli.task()), host)));
}

Refusable<Exit> await_wish(Cli& cli, const CommandArgs& args, HolderWatch& watch, const Record& record,
                           bool is_single) {
  const bool is_done = !args.has("--no-wait") && TRY(watch.await_wish(record));
  if (record.wish == Wish::deleted && record.eviction)
    cli.advise(text("it was evicted, so the store keeps the data; `rehome export {} DIR` gets it back",
                    record.host));
  if (record.wish == Wish::deleted && !record.eviction)
    cli.advise(
        text("box {} keeps the data, under parked/{}", record.holder, is_single ? record.host.str() : ""));
  // A wake may have restored an evicted instance since.
  if (is_single && record.eviction && record.wish == Wish::running)
    return print_instance(cli, read_instance(*TRY(cli.task()), record.host).value_or(record));
  if (is_single) return print_instance(cli, record);
  return print_change(cli, record,
                      text("{}{} on box {}", is_done ? "" : "to be ", record.wish, record.holder));
}

// Writes all records before it waits for any, so that the boxes work on their instances together.
Action set_wish_action(Wish wish) {
  return [wish](Cli& cli, const CommandArgs& args) -> Refusable<Exit> {
    const HostSelection selection = TRY(select_hosts(cli, args));
    Task& task = *TRY(cli.task());
    if (wish != Wish::running) TRY(confirm_hosts(args, selection, wish == Wish::stopped ? "stop" : "delete"));
    HostResults results(cli, selection);
    std::vector<Record> written;
    for (const HostName& host : selection.hosts) {
      // Only an instance that is named is woken, since a box may hold far more than it can run at once.
      const bool wakes = wish == Wish::running && selection.is_by_name;
      Refusable<Record> record =
          wakes ? start_and_wake(task, host, operator_name()) : change_wish(task, host, wish);
      if (record) written.push_back(std::move(*record));
      if (!record) results.add(host, record.error());
    }
    HolderWatch watch(cli, task);
    for (const Record& record : written) {
      const auto await = [&](Cli&, const CommandArgs&) {
        return await_wish(cli, args, watch, record, selection.is_single);
      };
      run_for_host(cli, args, record.host, await, results);
    }
    return results.finish();
  };
}

constexpr Duration shortest_replication = 100ms;

struct Replication {
  HostName host;
  std::optional<std::string> replication;
  REHOME_FIELDS(host, replication)
};

Refusable<void> check_can_replicate(const Task& task) {
  const Config& config = task.wiring().config();
  if (!config.has_data_store)
    return refuse(RefusalCode::no_data_store, "box {} has no data store for a standby copy; give it one",
                  config.box.name);
  const RoleState state = arming_of(task.wiring(), hooks::standby_send);
  if (state.armed) return {};
  return refuse(RefusalCode::not_armed, "box {} cannot make a standby copy, for want of {}", config.box.name,
                join(state.missing));
}

Refusable<Exit> replicate(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  Row wanted{.replication = TRY(args.duration("--every", shortest_replication))};
  if (std::ranges::count(std::array{args.has("--every"), args.has("--off"), args.has("--inherit")}, true) !=
      1)
    return refuse(RefusalCode::invalid_request, "give one of --every DURATION, --off and --inherit");
  if (args.has("--off")) wanted.replication = 0ms;
  Task& task = *TRY(cli.task());
  const Record record = TRY(read_instance(task, host));
  if (record.holder != cli.config().box.name)
    return refuse(RefusalCode::wrong_box, "the replication of {} is set on box {}; run this there", host,
                  record.holder);
  const App app = locate_instance(cli.config(), host, record.app, std::nullopt).app;
  const std::optional<Duration> every = wanted.standby_interval(app);
  if (every) TRY(check_can_replicate(task));
  const Result<Nothing> set =
      record.move ? failure(Code::conflict, "it is moving")
                  : task.call(hooks::registry_set_replication, {host, "", wanted.replication});
  if (failed_with(set, Code::conflict))
    return refuse(RefusalCode::move_in_flight, "{} is held by a move; try again when that has ended", host);
  TRY(locally(set));
  TRY(touch_record(task, host));
  if (!every && app.replication)
    cli.advise(text("This overrides `replication` of app {}, until you give --inherit.", app.name));
  const auto shown = every ? std::optional(format_duration(*every)) : std::nullopt;
  return cli.print(
      encode(Replication{host, shown}),
      shown ? text("{0} is copied every {1}; `rehome instance show {0}` says when it last was", host, *shown)
            : text("{} is copied no more, and its agent drops the standby copy", host));
}

struct ForcedStart {
  HostName host;
  bool running = true;
  REHOME_FIELDS(host, running)
};

Refusable<Exit> start_by_force(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  TRY(force_start(*TRY(cli.task()), host, args.has("--yes")));
  return cli.print(encode(ForcedStart{host}), text("{} is started on box {}", host, cli.config().box.name));
}

Refusable<Exit> rebuild(Cli& cli, const CommandArgs& args) {
  std::vector<HostName> claimed;
  for (const std::string& word : args.all("--claim")) {
    const Result<HostName> host = HostName::parse(word);
    if (!host) return refuse(RefusalCode::invalid_request, "--claim: {}", host.error().reason);
    claimed.push_back(*host);
  }
  const std::vector<RebuiltRecord> lines = TRY(rebuild_records(*TRY(cli.task()), claimed, args.has("--yes")));
  TableRows rows{{"HOST", "GENERATION", "RECORD", ""}};
  for (const RebuiltRecord& line : lines)
    rows.push_back(
        {line.host.str(), text("{}", line.generation), std::string(name_of(line.result)), line.reason});
  if (std::ranges::count(lines, RebuildResult::doubtful, &RebuiltRecord::result) > 0)
    Cli::say("Compare each doubtful instance on all boxes, and give --claim HOST where its newest copy is.");
  if (!args.has("--yes")) Cli::say("Nothing was written. If the old store is gone for good, add --yes.");
  return cli.print(encode(lines), table(rows));
}

}  // namespace

Refusable<Value> instance_fields(Task& task, const Record& record, const std::optional<Row>& row) {
  return encode(TRY(instance_line(task, record, row)));
}

void add_instance_commands(const CommandBuilder& top) {
  constexpr const char* env_format_help = "Which reader that file is for: shell, systemd or dotenv";
  const CommandBuilder instance = top.group("instance", "Copies of an app, each with its data");
  add_host_command(instance, "create", "Make an instance on this box; its agent starts it",
                   create_new_instance, {.source = HostSource::none})
      .required("--app", "APP", "One of the config's apps")
      .option("--from", "DIR", "Copy its data from this directory")
      .option("--env-file", "FILE", "Copy its variables from this file")
      .option("--env-format", "FORMAT", env_format_help)
      .option("--account", "NAME", "Whose it is")
      .flag("--stopped", "Do not start it")
      .example("shop.example.com --app shop");
  add_host_command(instance, "adopt",
                   "Take charge of an app's `dir` where it is, with no copy and no restart", adopt_instance,
                   {.source = HostSource::none})
      .option("--unit", "UNIT", "A systemd service; rehome writes its app's config and its guard")
      .option("--app", "APP",
              "One of the config's apps, with a `dir`; or with --unit, a name for the new one")
      .option("--dir", "DIR", "With --unit: its data directory, if that cannot be found out")
      .option("--env-file", "FILE", "Copy its variables from this file, so that they move with it")
      .option("--env-format", "FORMAT", env_format_help)
      .option("--account", "NAME", "Whose it is")
      .option("--port", "PORT", "Which of the app's ports it runs on")
      .flag("--stopped", "Have it stopped")
      .example("shop.example.com --unit shop.service");
  add_release_command(instance);
  add_exec_command(instance);
  add_logs_command(top);
  add_host_command(instance, "replicate",
                   "Keep a standby copy in the data store; give this on the instance's box", replicate,
                   {.deed = "drop the standby copies of", .deed_flags = {"--off", "--inherit"}})
      .option("--every", "DURATION", "How old the copy may get while the instance is not moving, such as 10s")
      .flag("--off", "Stop, and drop the copy, whatever the app's `replication` says")
      .flag("--inherit", "Follow the app's `replication` again; if it has none, drop the copy")
      .example("shop.example.com --every 10s");
  add_host_command(instance, "force-start", "Start it on this box while the store is out of reach",
                   start_by_force, {.source = HostSource::this_box})
      .flag("--yes", "Vouch that no other box runs it")
      .example("shop.example.com --yes");
  instance
      .command("rebuild-records", "Write this box's instances into a new store, after the old one is lost",
               rebuild)
      .list("--claim", "HOST", "Vouch that this box has the newest copy of a doubtful instance")
      .flag("--yes", "Write the records, and create the store if need be")
      .example("--yes");
  add_instance_list_command(instance);
  add_host_command(instance, "show", "Show where an instance is, and what this box has of it", show_instance);
  add_restart_command(instance);
  add_sleep_commands(instance);
  for (const CommandBuilder& command :
       {instance.command("start", "Have its box run it, and wake it if it sleeps",
                         set_wish_action(Wish::running)),
        instance.command("stop", "Have its box stop it", set_wish_action(Wish::stopped)),
        instance.command("delete", "Have its box stop it and park its data",
                         set_wish_action(Wish::deleted))}) {
    takes_hosts(command)
        .flag("--no-wait", "Return as soon as the record is written")
        .flag("--yes", "Do not ask before stopping or deleting several instances")
        .example("shop.example.com");
  }
}

}  // namespace rehome
