// `rehome migrate`, with --status, --back and --finish. core/tools/machines/migration.h describes what it
// sets up.
#include <unistd.h>

#include "core/tools/cli/commands.h"
#include "core/tools/cli/follower.h"
#include "core/tools/cli/questions.h"
#include "core/tools/machines/installation.h"
#include "core/tools/machines/migration.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

// New agents and tunnels need a moment before a move can begin.
constexpr Duration settling_time = 30s;
constexpr const char* ways_on =
    "Give the same command again to carry on, or `rehome migrate --finish` to leave the service where it is.";

struct MigrationStatus {
  std::string unit;
  BoxName old_box;
  BoxName new_box;
  BoxName holder;
  Serving serving = Serving::running;
  State move_state = State::none;
  std::optional<Time> last_forwarded;  // By the box that does not have the service.
  REHOME_FIELDS(unit, old_box, new_box, holder, serving, move_state, last_forwarded)
};

struct FinishedMigration {
  std::string unit;
  BoxName holder;
  REHOME_FIELDS(unit, holder)
};

Refusable<MigrationStatus> migration_status(Cli& cli, const Migration& migration) {
  Task& task = *TRY(cli.task());
  const View view = TRY(TRY(cli.move_api())->status(migration.host));
  MigrationStatus status{migration.service.unit, migration.old_end.box,
                         migration.new_end.box,  view.holder,
                         view.serving,           view.state};
  const BoxName& other = view.holder == status.old_box ? status.new_box : status.old_box;
  std::optional<PublishedRouter> router =
      read_fleet_entry(task, other).value_or(std::nullopt).value_or(FleetEntry()).router;
  // This box's own edge knows better than its last heartbeat.
  if (other == cli.config().box.name && task.is_wired(hooks::route_status))
    router = TRY(locally(task.call(hooks::route_status, {}))).published;
  for (const ForwardedHost& each : router.value_or(PublishedRouter()).forwarded) {
    if (each.host == migration.host) status.last_forwarded = each.at;
  }
  return status;
}

std::string forwarding_line(const MigrationStatus& status, const Migration& migration) {
  if (migration.service.port == 0) return "It has no TCP port, so nothing is forwarded.";
  const BoxName& other = status.holder == status.old_box ? status.new_box : status.old_box;
  if (!status.last_forwarded) return text("{} has forwarded no connection to it.", other);
  const auto ago =
      std::chrono::floor<std::chrono::seconds>(std::max(0ms, Time::now() - *status.last_forwarded));
  return text("{} last forwarded a connection to it {} ago, at {}.", other, format_duration(ago),
              *status.last_forwarded);
}

Refusable<Exit> show_migration(Cli& cli, const Migration& migration) {
  const MigrationStatus status = TRY(migration_status(cli, migration));
  const std::string moving =
      status.move_state == State::none ? "" : text(", and its move is in state {}", status.move_state);
  return cli.print(encode(status), text("{} is on {}, {}{}.\n{}", status.unit, status.holder, status.serving,
                                        moving, forwarding_line(status, migration)));
}

// Starts the move once nothing blocks it. Returns nothing after it has printed a plan that stays blocked.
Refusable<std::optional<View>> start_when_ready(Cli& cli, MoveApi& api, const HostName& host,
                                                const Destination& destination) {
  for (const Deadline deadline(settling_time);; api.await_change(500ms)) {
    const Plan plan = TRY(api.plan(host, Mode::live, destination));
    if (plan.ok) {
      Cli::say(describe(plan));
      block_stop_signals();
      return TRY(api.start(host, Mode::live, destination));
    }
    const auto may_pass = [](const Refusal& blocker) {
      return blocker.code == RefusalCode::box_silent || blocker.code == RefusalCode::not_guarded ||
             blocker.code == RefusalCode::items_not_ok || blocker.code == RefusalCode::no_target_box;
    };
    if (!deadline.passed() && std::ranges::all_of(plan.blockers, may_pass)) continue;
    cli.print(encode(plan), describe(plan));
    return std::nullopt;
  }
}

// Moves the service to `box`, or follows the move that is in flight.
Refusable<Exit> bring_to(Cli& cli, const CommandArgs& args, const Migration& migration, const BoxName& box) {
  MoveApi& api = *TRY(cli.move_api());
  std::optional<View> view = TRY(api.status(migration.host));
  if (!view->id && view->holder == box) return show_migration(cli, migration);
  if (view->id) block_stop_signals();
  if (!view->id)
    view = TRY(start_when_ready(cli, api, migration.host,
                                {.box = box.str(), .allow_upgrade = args.has("--allow-upgrade")}));
  const MoveWording wording{args.has("--verbose"), migration.service.unit, true};
  const Exit status = view ? TRY(follow_to_end(cli, api, *view, wording)) : Exit::refused;
  if (status != Exit::done) {
    Cli::say(ways_on);
  } else if (view->target == migration.new_end.box) {
    const std::string forwarding =
        migration.service.port == 0
            ? ""
            : text(" Until then, {} forwards port {} to it.", migration.old_end.box, migration.service.port);
    Cli::say(
        text("Next, point your clients at {}.{}\n"
             "`rehome migrate --status` says when the last one came by the old way,\n"
             "`--back` brings the service home, and `--finish` ends the forwarding and removes rehome.",
             migration.new_end.box, forwarding));
  } else {
    Cli::say("Next, `rehome migrate --finish` removes rehome, or `--to` moves the service again.");
  }
  return status;
}

void add_migration_notes(const Machine& there, const ExaminedService& service, Changes& changes) {
  const ServiceDeclaration& declared = service.declaration;
  std::ranges::copy(notes_about(service), std::back_inserter(changes.notes));
  if (declared.port == 0)
    changes.notes.emplace_back(
        "it has no TCP port, so nothing is forwarded, and its clients fail from the move on");
  const auto is_public = [](const ServiceListener& each) {
    return !each.address.ends_with("127.0.0.1") && each.address != "::1";
  };
  if (std::ranges::any_of(service.found.listeners, is_public))
    changes.notes.emplace_back(
        "the service will see forwarded connections come from 127.0.0.1; check that it does not trust that "
        "address");
  if (there.has_files_in(declared.dir).value_or(false))
    changes.notes.push_back(
        text("{} has files in {} already; the service is stopped there, and they are parked", there.name(),
             declared.dir));
}

// A migration that has begun goes on with what it was first told.
Refusable<void> keep_choices(const ServiceDeclaration& first, ServiceChoices& choices) {
  if ((!choices.dir.empty() && choices.dir != first.dir) || choices.port.value_or(first.port) != first.port ||
      (!choices.outside.empty() && choices.outside != first.outside)) {
    return refuse(RefusalCode::move_in_flight,
                  "this migration began with the directory {}, the port {} and {} outside; to change that, "
                  "end it with `rehome migrate --finish` and begin again",
                  first.dir, first.port, first.outside.empty() ? "nothing" : join(first.outside));
  }
  choices.dir = first.dir;
  choices.outside = first.outside;
  if (first.port != 0) choices.port = first.port;
  return {};
}

Refusable<Exit> migrate_to(Cli& cli, const CommandArgs& args, std::optional<Migration> migration) {
  const SshLogin login = TRY(login_in(args, "--to"));
  ServiceChoices choices = TRY(service_choices(args, args["UNIT"]));
  if (migration) {
    const std::string& unit = migration->service.unit;
    if (!migration->is_on_old || migration->final_holder || migration->login != login.str() ||
        (choices.unit != unit && choices.unit + ".service" != unit)) {
      return refuse(
          RefusalCode::move_in_flight,
          "this machine is in the migration of {} to {}; end that with `rehome migrate --finish` first", unit,
          migration->login);
    }
    TRY(keep_choices(migration->service, choices));
  }
  // From the stop on, the service is no longer here to be looked at, and the set-up is complete.
  if (migration && TRY(locally(is_present(layout::config)))) {
    const Refusable<View> view = TRY(cli.move_api())->status(migration->host);
    if (view && (view->id || view->holder != migration->old_end.box))
      return bring_to(cli, args, *migration, migration->new_end.box);
  }
  const ExaminedService service = TRY(examine_service(choices));
  const Machine here;
  const std::unique_ptr<Machine> there = TRY(locally(Machine::connect(login)));
  if (!migration) migration = TRY(begin_migration(here, *there, login, service.declaration));
  Changes changes;
  TRY(locally(plan_migration(here, *there, *migration, service, args.has("--allow-upgrade"), changes)));
  add_migration_notes(*there, service, changes);
  changes.add(
      here,
      text("copy {} while the service runs, stop it, and start it on {}; if it fails there, it comes back",
           migration->service.dir, login.host),
      [] { return Status(); });
  const std::string title = text("To move {}, with its data in {}, to {}:", migration->service.unit,
                                 migration->service.dir, login.host);
  if (const auto ended = TRY(agree_to(cli, args, title, changes))) return *ended;
  const Status applied = changes.apply(Cli::say);
  if (!applied) Cli::say(ways_on);
  TRY(locally(applied));
  // An earlier look may have loaded a config that was not complete.
  Cli fresh(args);
  if (!args.has("--verbose")) fresh.hide_info_log();
  return bring_to(fresh, args, *migration, migration->new_end.box);
}

Refusable<Exit> migrate_back(Cli& cli, const CommandArgs& args, const Migration& migration) {
  if (!args.has("--dry-run")) return bring_to(cli, args, migration, migration.old_end.box);
  const Plan plan =
      TRY(TRY(cli.move_api())
              ->plan(migration.host, Mode::live,
                     {.box = migration.old_end.box.str(), .allow_upgrade = args.has("--allow-upgrade")}));
  cli.print(encode(plan), describe(plan));
  return plan.ok ? Exit::done : Exit::refused;
}

// Returns the box that keeps the service. Without a store, this machine's own disk still shows whether that
// is this one.
Refusable<BoxName> final_holder_of(Cli& cli, const Migration& migration, const Machine* there,
                                   Changes& changes) {
  if (migration.final_holder) return *migration.final_holder;
  if (migration.is_on_old) {
    const bool is_here =
        TRY(locally(is_present(Disk(layout::data_dir).locate(migration.host, {}).marker_file)));
    if (!is_here && !migration.was_adopted) return migration.old_end.box;
    if (!TRY(locally(has_migration_store(there, migration))))
      return is_here ? migration.old_end.box : migration.new_end.box;
  }
  const MigrationStatus status = TRY(migration_status(cli, migration));
  if (status.move_state != State::none)
    return refuse(RefusalCode::move_in_flight, "{} is moving; wait for that with `rehome move follow {}`",
                  status.unit, migration.host);
  if (status.holder == migration.new_end.box && status.serving != Serving::running)
    changes.blockers.push_back(text("{} is {} on {}; mend that, or run `rehome migrate --back`", status.unit,
                                    status.serving, status.holder));
  changes.notes.push_back(forwarding_line(status, migration));
  return status.holder;
}

Refusable<Exit> finish_migration(Cli& cli, const CommandArgs& args, Migration migration) {
  const Machine here;
  Result<std::unique_ptr<Machine>> connected = nullptr;
  if (migration.is_on_old) connected = SshLogin::parse(migration.login).and_then(Machine::connect);
  const Machine* there = connected ? connected->get() : nullptr;
  Changes changes;
  migration.final_holder = TRY(final_holder_of(cli, migration, there, changes));
  // The service may be on its way back, so its leaving is taken for final only if the new machine says so.
  if (!connected && migration.final_holder != migration.old_end.box) TRY(locally(std::move(connected)));
  if (there == nullptr) {
    changes.notes.push_back(
        text("{} is not changed; if it is still on, run this there too",
             migration.is_on_old ? "the new machine is out of reach, and" : "the old machine"));
  }
  TRY(locally(plan_finish(here, there, migration, changes)));
  const FinishedMigration finished{migration.service.unit, *migration.final_holder};
  if (const auto ended = TRY(agree_to(
          cli, args, text("To end the forwarding, and leave {} on {}:", finished.unit, finished.holder),
          changes)))
    return *ended;
  TRY(locally(changes.apply([](const std::string&) {})));
  return cli.print(
      encode(finished),
      text("{} is an ordinary service on {}. Any parked data is in {} on the other machine.", finished.unit,
           finished.holder, migration.service.dir.parent_path() / ".rehome/parked"));
}

Refusable<Exit> migrate(Cli& cli, const CommandArgs& args) {
  const auto given = [&](const char* name) { return args.has(name) ? 1 : 0; };
  if (given("--to") + given("--status") + given("--back") + given("--finish") != 1 ||
      (args.has("--to") && !args.has("UNIT")))
    return refuse(RefusalCode::invalid_request,
                  "give UNIT --to USER@HOST, or one of --status, --back and --finish");
  if (cli.config_file() != layout::config)
    return refuse(RefusalCode::invalid_request, "a migration keeps its config in {}, and not in {}",
                  layout::config, cli.config_file());
  if (::geteuid() != 0) return refuse(RefusalCode::invalid_request, "run this as root");
  if (!args.has("--verbose")) cli.hide_info_log();
  std::optional<Migration> migration = TRY(locally(read_migration()));
  if (args.has("--to")) return migrate_to(cli, args, std::move(migration));
  if (!migration) return refuse(RefusalCode::no_move, "this machine is in no migration");
  if (args.has("--finish")) return finish_migration(cli, args, std::move(*migration));
  return args.has("--back") ? migrate_back(cli, args, *migration) : show_migration(cli, *migration);
}

}  // namespace

void add_migrate_command(const CommandBuilder& top) {
  top.command("migrate", "Move a systemd service to another machine with nothing but SSH; give this as root",
              migrate)
      .optional_argument("UNIT", "The service")
      .option("--to", "LOGIN", "The new machine, as USER@HOST or USER@HOST:PORT; root, or a user with sudo")
      .option("--dir", "DIR", "The service's data directory, if that cannot be found out")
      .option("--port", "PORT", "The port that its clients use, if it has several")
      .list("--outside", "PATH", "A database or folder outside that directory which may stay behind")
      .flag("--allow-upgrade", "Let the other machine run another version of the program")
      .flag("--yes", "Do not ask")
      .flag("--dry-run", "Only show the plan")
      .flag("--verbose", verbose_help)
      .flag("--status", "Say where the service is, and when a connection was last forwarded")
      .flag("--back", "Move it home again, with its writes")
      .flag("--finish", "End the forwarding, and remove rehome from both machines")
      .example("shop.service --to root@new.example.com");
}

}  // namespace rehome
