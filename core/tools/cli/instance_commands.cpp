#include <algorithm>

#include "core/agent/deployment.h"
#include "core/agent/placement.h"
#include "core/agent/runtime_trial.h"
#include "core/host/arming.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "core/tools/operations/store_loss.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

// From `dir` on, it is about the box that asks.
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

Refusable<InstanceLine> describe(Task& task, const Record& record) {
  InstanceLine line{record.host,    record.app,         record.holder, record.region, record.generation,
                    record.account, record.incarnation, record.wish,   record.state()};
  const std::optional<Row> row = TRY(locally(task.call(hooks::registry_row, {record.host}))).row;
  if (!row) return line;
  const Instance instance = locate_instance(task.wiring().config(), record.host, row->app, row);
  const RunState state = TRY(locally(task.call(hooks::runtime_status, {instance})));
  line.dir = instance.dir;
  if (instance.port != 0) line.port = instance.port;
  line.running = state.running;
  if (state.running && state.pid != 0) line.pid = state.pid;
  line.env_file = instance.env_file;
  if (const auto format = load_env_format(instance.env_format_file))
    line.env_format = format->value_or(EnvFormat::shell);
  if (instance.app.runtime.empty()) line.log = instance.run_dir / "app.log";
  if (row->replication) line.replication = format_duration(*row->replication);
  return line;
}

Refusable<Exit> print_instance(Shell& shell, const Record& record) {
  Task& task = *TRY(shell.task());
  const InstanceLine line = TRY(describe(task, record));
  Value fields = encode(line);
  // These two cost requests to the store, so a list goes without them.
  const std::optional<FleetEntry> holder = read_fleet_entry(task, record.holder).value_or(std::nullopt);
  const ServedHost* served = holder ? holder->served(record.host) : nullptr;
  const ServedHost health = served != nullptr ? *served : ServedHost();
  fields.add("problem", encode(health.problem));
  fields.add("restarts", encode(health.restarts));
  fields.add("last_exit", encode(health.last_exit));
  fields.add("last_exit_at", encode(health.last_exit_at));
  const auto copy = task.call(hooks::standby_find, record).value_or(MaybeStandby()).copy;
  fields.add("standby_at", copy ? encode(copy->at) : Value());
  const bool is_stretched = copy && copy->stretched_interval;
  fields.add("stretched_interval",
             is_stretched ? encode(format_duration(*copy->stretched_interval)) : Value());
  std::vector<std::vector<std::string>> rows;
  for (size_t i = 0; i < fields.keys().size(); ++i) {
    const Value& field = fields.items()[i];
    const std::string shown = field.kind() == Value::Kind::string ? field.as_string() : to_json(field);
    // Of an instance that is elsewhere, "running false" would mislead.
    const bool applies = fields.keys()[i] != "running" || line.dir;
    if (applies && !field.is_null() && !shown.empty()) rows.push_back({fields.keys()[i], shown});
  }
  return shell.print(fields, table(rows));
}

Refusable<Path> path_given(const Words& words, const char* option) {
  if (!words.has(option)) return Path();
  std::error_code error;
  Path path = std::filesystem::canonical(words[option], error);
  if (error) return refuse(RefusalCode::invalid_request, "{} {}: {}", option, words[option], error.message());
  return path;
}

Refusable<NewInstance> instance_wanted(const Words& words) {
  NewInstance wanted;
  wanted.host = TRY(words.host());
  wanted.app = TRY(words.as<AppName>("--app"));
  wanted.account = words.has("--account") ? TRY(words.as<AccountName>("--account")).str() : "default";
  wanted.from = TRY(path_given(words, "--from"));
  wanted.env_file = words["--env-file"];
  if (words.has("--env-file") && !is_present(wanted.env_file).value_or(true)) {
    return refuse(RefusalCode::invalid_request, "--env-file {}: there is no such file", wanted.env_file);
  }
  if (words.has("--env-format")) {
    wanted.env_format = enum_named<EnvFormat>(words["--env-format"]);
    if (!wanted.env_format)
      return refuse(RefusalCode::invalid_request, "--env-format takes shell, systemd or dotenv");
    if (!words.has("--env-file"))
      return refuse(RefusalCode::invalid_request, "--env-format needs --env-file");
  }
  if (words.has("--stopped")) wanted.wish = Wish::stopped;
  wanted.port = TRY(words.number("--port", 1, UINT16_MAX));
  return wanted;
}

Refusable<Exit> create(Shell& shell, const Words& words) {
  const NewInstance wanted = TRY(instance_wanted(words));
  Task& task = *TRY(shell.task());
  return print_instance(shell, TRY(create_instance(task, shell.config(), wanted)));
}

// What would keep it from moving, or from staying moved, is better known now.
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
  for (const std::string& warning : warnings) Shell::say("warning: " + warning);
}

Refusable<Exit> adopt(Shell& shell, const Words& words) {
  NewInstance wanted = TRY(instance_wanted(words));
  wanted.adopts = true;
  Task& task = *TRY(shell.task());
  const Record record = TRY(create_instance(task, shell.config(), wanted));
  warn_about_adopted(task, record);
  return print_instance(shell, record);
}

Refusable<Exit> show(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  return print_instance(shell, TRY(read_instance(*TRY(shell.task()), host)));
}

Refusable<Exit> list_instances(Shell& shell, const Words& /*words*/) {
  Task& task = *TRY(shell.task());
  TRY(check_store_exists(task, shell.config().box));
  std::vector<InstanceLine> lines;
  std::vector<std::vector<std::string>> rows{{"HOST", "APP", "BOX", "REGION", "WANTED", "MOVE"}};
  std::vector<HostName> unreadable;
  for (const Record& record : TRY(read_instances(task, &unreadable))) {
    lines.push_back(TRY(describe(task, record)));
    rows.push_back({record.host.str(), record.app.str(), record.holder.str(), record.region.str(),
                    std::string(name_of(record.wish)),
                    record.move ? std::string(name_of(record.state())) : ""});
  }
  return shell.print_list(encode(lines), table(rows), unreadable.empty());
}

bool has_agent(Task& task, const Record& record, const std::optional<FleetEntry>& holder) {
  const BoxInfo& here = task.wiring().config().box;
  const Path lock = Disk(here.data_dir).agent_lock();
  if (record.holder == here.name && (!is_present(lock).value_or(true) || FileLock::try_take(lock)))
    return false;
  return holder && holder->is_fresh(task.now(), here.silent_after);
}

// The holder's fleet entry says which revision of the record it has acted on, and what came of that.
Refusable<void> await_holder(Shell& shell, const Record& record) {
  Task& task = *TRY(shell.task());
  for (const Deadline patience(5min); !patience.passed(); TRY(shell.desk())->await_change(25ms)) {
    const std::optional<FleetEntry> holder = TRY(read_fleet_entry(task, record.holder));
    if (!has_agent(task, record, holder)) {
      Shell::say(text("box {} has no agent running; it will do this when it has", record.holder));
      return {};
    }
    const ServedHost* served = holder->served(record.host);
    if (served == nullptr && record.wish == Wish::deleted) return {};
    if (served == nullptr || served->revision < record.revision) continue;
    if (!served->problem.empty() && record.wish == Wish::deleted) {
      return refuse(RefusalCode::failed, "{} is deleted, and box {} will park its data once it can: {}",
                    record.host, record.holder, served->problem);
    }
    if (!served->problem.empty()) return refuse(RefusalCode::failed, "{}: {}", record.host, served->problem);
    return {};
  }
  return refuse(RefusalCode::failed, "the record is written, but box {} has not acted on it yet; see its log",
                record.holder);
}

// A service is stopped through its app's `runtime`.
Refusable<void> check_holder_knows_app(Task& task, const Record& record) {
  const std::optional<FleetEntry> holder = read_fleet_entry(task, record.holder).value_or(std::nullopt);
  if (!holder || !holder->is_fresh(task.now(), task.wiring().config().box.silent_after) ||
      holder->app(record.app) != nullptr)
    return {};
  return refuse(
      RefusalCode::app_unknown,
      "box {} no longer knows app {}, so it could not prove the stop; declare the app again there, and "
      "reload its agent",
      record.holder, record.app);
}

Action wish_for(Wish wish) {
  return [wish](Shell& shell, const Words& words) -> Refusable<Exit> {
    const HostName host = TRY(words.host());
    const auto with_wish = [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
      Record record = TRY(existing(present, host));
      // An open offline move waits for the app to stay up, and mending that may take a stop and a start.
      const bool awaits_app = record.state() == State::open && record.move->mode == Mode::offline;
      if (record.move && (wish == Wish::deleted || !awaits_app)) {
        return refuse(RefusalCode::move_in_flight, "{} is in move {}; finish or abort that first", host,
                      record.move->id);
      }
      if (wish == Wish::deleted) TRY(check_holder_knows_app(*TRY(shell.task()), record));
      record.wish = wish;
      if (wish == Wish::deleted) record.staging.reset();
      return record;
    };
    const Record record = TRY(change_record(*TRY(shell.task()), host, with_wish));
    if (!words.has("--no-wait")) TRY(await_holder(shell, record));
    if (wish == Wish::deleted)
      Shell::say(text("box {} keeps the data, under parked/{}", record.holder, host));
    return print_instance(shell, record);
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

Refusable<Exit> replicate(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  const std::optional<Duration> every = TRY(words.duration("--every", shortest_replication));
  if (every.has_value() == words.has("--off"))
    return refuse(RefusalCode::invalid_request, "give one of --every DURATION and --off");
  Task& task = *TRY(shell.task());
  const Record record = TRY(read_instance(task, host));
  if (record.holder != shell.config().box.name)
    return refuse(RefusalCode::wrong_box, "the replication of {} is set on box {}; run this there", host,
                  record.holder);
  if (every) TRY(check_can_replicate(task));
  const Result<Nothing> set = record.move ? failure(Code::conflict, "it is moving")
                                          : task.call(hooks::registry_set_replication, {host, "", every});
  if (failed_with(set, Code::conflict))
    return refuse(RefusalCode::move_in_flight, "{} is held by a move; try again when that has ended", host);
  TRY(locally(set));
  TRY(touch_record(task, host));
  const auto shown = every ? std::optional(format_duration(*every)) : std::nullopt;
  return shell.print(
      encode(Replication{host, shown}),
      shown ? text("{0} is copied every {1}; `rehome instance show {0}` says when it last was", host, *shown)
            : text("{} is copied no more, and its agent drops the standby copy", host));
}

struct ForcedStart {
  HostName host;
  bool running = true;
  REHOME_FIELDS(host, running)
};

Refusable<Exit> start_by_force(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  TRY(force_start(*TRY(shell.task()), host, words.has("--yes")));
  return shell.print(encode(ForcedStart{host}),
                     text("{} is started on box {}", host, shell.config().box.name));
}

Refusable<Exit> rebuild(Shell& shell, const Words& words) {
  std::vector<HostName> claimed;
  for (const std::string& word : words.all("--claim")) {
    const Result<HostName> host = HostName::parse(word);
    if (!host) return refuse(RefusalCode::invalid_request, "--claim: {}", host.error().reason);
    claimed.push_back(*host);
  }
  const std::vector<RebuiltRecord> lines =
      TRY(rebuild_records(*TRY(shell.task()), claimed, words.has("--yes")));
  std::vector<std::vector<std::string>> rows{{"HOST", "GENERATION", "RECORD", ""}};
  for (const RebuiltRecord& line : lines)
    rows.push_back(
        {line.host.str(), text("{}", line.generation), std::string(name_of(line.result)), line.reason});
  if (std::ranges::count(lines, RebuildResult::doubtful, &RebuiltRecord::result) > 0)
    Shell::say(
        "Compare each doubtful instance on all boxes, and give --claim HOST where its newest copy is.");
  if (!words.has("--yes")) Shell::say("Nothing was written. If the old store is gone for good, add --yes.");
  return shell.print(encode(lines), table(rows));
}

}  // namespace

void add_instance_commands(const Menu& top) {
  constexpr const char* host_help = "The instance's host name";
  constexpr const char* env_format_help = "Which reader that file is for: shell, systemd or dotenv";
  const Menu instance = top.group("instance", "Copies of an app, each with its data");
  instance.command("create", "Make an instance on this box; its agent starts it", create)
      .argument("HOST", host_help)
      .required("--app", "APP", "One of the config's apps")
      .option("--from", "DIR", "Copy its data from this directory")
      .option("--env-file", "FILE", "Copy its variables from this file")
      .option("--env-format", "FORMAT", env_format_help)
      .option("--account", "NAME", "Whose it is")
      .flag("--stopped", "Do not start it")
      .example("shop.example.com --app shop");
  instance.command("adopt", "Take charge of an app's `dir` where it is, with no copy and no restart", adopt)
      .argument("HOST", host_help)
      .required("--app", "APP", "One of the config's apps, with a `dir`")
      .option("--env-file", "FILE", "Copy its variables from this file, so that they move with it")
      .option("--env-format", "FORMAT", env_format_help)
      .option("--account", "NAME", "Whose it is")
      .option("--port", "PORT", "Which of the app's ports it runs on")
      .flag("--stopped", "Have it stopped")
      .example("shop.example.com --app shop");
  instance
      .command("replicate", "Keep a standby copy in the data store; give this on the instance's box",
               replicate)
      .argument("HOST", "The instance's host name")
      .option("--every", "DURATION", "How old the copy may get while the instance is not moving, such as 10s")
      .flag("--off", "Stop, and drop the copy")
      .example("shop.example.com --every 10s");
  instance.command("force-start", "Start it on this box while the store is out of reach", start_by_force)
      .argument("HOST", "The instance's host name")
      .flag("--yes", "Vouch that no other box runs it")
      .example("shop.example.com --yes");
  instance
      .command("rebuild-records", "Write this box's instances into a new store, after the old one is lost",
               rebuild)
      .list("--claim", "HOST", "Vouch that this box has the newest copy of a doubtful instance")
      .flag("--yes", "Write the records, and create the store if need be")
      .example("--yes");
  instance.command("list", "Show every instance", list_instances);
  instance.command("show", "Show where an instance is, and what this box has of it", show)
      .argument("HOST", host_help)
      .example("shop.example.com");
  for (const Menu& command :
       {instance.command("start", "Have its box run it", wish_for(Wish::running)),
        instance.command("stop", "Have its box stop it", wish_for(Wish::stopped)),
        instance.command("delete", "Have its box stop it and park its data", wish_for(Wish::deleted))}) {
    command.argument("HOST", host_help)
        .flag("--no-wait", "Return as soon as the record is written")
        .example("shop.example.com");
  }
}

}  // namespace rehome
