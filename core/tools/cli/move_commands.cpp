// The `move` commands. They work through the move API, so each also works with --console.
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/follower.h"
#include "core/tools/cli/host_selection.h"
#include "core/tools/machines/service_setup.h"

namespace rehome {
namespace {

Exit print_status(const Cli& cli, const CommandArgs& args, const View& view) {
  return print_view(cli, view, args.has("--verbose"));
}

Refusable<Exit> dry_run(Cli& cli, MoveApi& api, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  const Plan plan = TRY(api.plan(host, mode_in(args), destination_in(args)));
  // An instance that --app, --box or --all has matched is skipped if it is there already, as in a real run.
  if (!plan.ok && cli.is_for_several() && plan.blockers.front().code == RefusalCode::already_there)
    return tl::unexpected(plan.blockers.front());
  cli.print(encode(plan), describe(plan));
  return plan.ok ? Exit::done : Exit::refused;
}

// Only a dry run brings the two boxes' comparison of a systemd service back to the command.
void say_differences(Cli& cli, MoveApi& api, const CommandArgs& args) {
  const std::vector<ServiceDeclaration> services = services_in(cli.config());
  if (services.empty()) return;
  const HostName host = args.host().value();
  const std::optional<Record> record = read_record(*cli.task().value(), host).value_or(std::nullopt);
  if (!record || std::ranges::count(services, record->app, &ServiceDeclaration::app) == 0) return;
  const Plan plan = api.plan(host, mode_in(args), destination_in(args)).value_or(Plan());
  for (const std::string& note : plan.notes) Cli::say("note: " + note);
}

Action start_action(bool and_follow) {
  return [and_follow](Cli& cli, const CommandArgs& args) -> Refusable<Exit> {
    if (!args.has("--dry-run")) block_stop_signals();
    const HostName host = TRY(args.host());
    MoveApi& api = *TRY(cli.move_api());
    if (args.has("--dry-run")) return dry_run(cli, api, args);
    if (!args.has("--console")) say_differences(cli, api, args);
    const View view = TRY(api.start(host, mode_in(args), destination_in(args)));
    return and_follow ? follow_to_end(cli, api, view, wording_in(args)) : print_status(cli, args, view);
  };
}

Refusable<Exit> follow_move(Cli& cli, const CommandArgs& args) {
  block_stop_signals();
  const HostName host = TRY(args.host());
  MoveApi& api = *TRY(cli.move_api());
  const View view = TRY(api.status(host));
  if (!view.id)
    return refuse(RefusalCode::no_move,
                  "{} is not moving; `rehome move status {}` shows how its last move ended", host, host);
  return follow_to_end(cli, api, view, wording_in(args));
}

Refusable<Exit> stage_move(Cli& cli, const CommandArgs& args) {
  block_stop_signals();
  const HostName host = TRY(args.host());
  MoveApi& api = *TRY(cli.move_api());
  return Follower(cli, api, TRY(api.stage(host, destination_in(args))), wording_in(args))
      .until([](View& view) -> std::optional<Exit> {
        if (view.staging) return view.staging->ready ? std::optional(Exit::done) : std::nullopt;
        Cli::say(view.id ? "A move has begun, and takes over what was staged."
                         : "The staged copy was dropped.");
        return Exit::move_failed;
      });
}

Action verb_action(Verb verb) {
  return [verb](Cli& cli, const CommandArgs& args) -> Refusable<Exit> {
    block_stop_signals();
    const HostName host = TRY(args.host());
    MoveApi& api = *TRY(cli.move_api());
    if (!args.has("--wait")) return print_status(cli, args, TRY(api.give(host, verb)));
    Follower follower(cli, api, TRY(api.status(host)), wording_in(args));
    return follower.until([&](View& view) -> Refusable<std::optional<Exit>> {
      // Waiting cannot open the gate of a verb that is not next. Give the verb now, so that the API says why.
      if (view.next != name_of(verb)) {
        view = TRY(api.give(host, verb));
        return Exit::done;
      }
      return TRY(follower.try_to_give(verb)) ? std::optional(Exit::done) : std::nullopt;
    });
  };
}

std::string flag_of(Resolution resolution) {
  return "--" + replace_all(std::string(name_of(resolution)), "_", "-");
}

Refusable<Exit> resolve_move(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  std::vector<Resolution> given;
  for (const std::string_view name : names_of<Resolution>()) {
    const Resolution resolution = enum_named<Resolution>(name).value();
    if (args.has(flag_of(resolution))) given.push_back(resolution);
  }
  if (given.size() != 1) {
    return refuse(
        RefusalCode::invalid_request,
        "give one of --retry, --serve-sealed, --target-lost, --source-lost and --accept-difference");
  }
  MoveApi& api = *TRY(cli.move_api());
  Refusable<View> view = api.resolve(host, {given.front()});
  if (!view && view.error().code == RefusalCode::confirmation_needed && args.has("--yes")) {
    const std::string& loss = view.error().error;
    Cli::say(loss.substr(0, loss.rfind(';')) + ".");
    view = api.resolve(host, {given.front(), true});
  }
  return print_status(cli, args, TRY(std::move(view)));
}

Refusable<Exit> show_move_status(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  return print_view(cli, TRY(TRY(cli.move_api())->status(host)), true);
}

Refusable<Exit> list_moves(Cli& cli, const CommandArgs& /*args*/) {
  const MoveList all = TRY(TRY(cli.move_api())->list());
  if (!all.unreadable.empty())
    Cli::say(text("left out, as their records are unreadable: {}", join(all.unreadable)));
  TableRows rows{{"HOST", "MOVE", "STATE", "FROM", "TO", "NEXT", "WAITING"}};
  for (const View& view : all.moves) {
    const char* staging = view.staging && view.staging->ready ? "staged" : "staging";
    rows.push_back(
        {view.host.str(), view.id ? view.id->str() : "", view.id ? std::string(name_of(view.state)) : staging,
         view.source.value_or(view.holder).str(),
         (view.staging ? view.staging->target : view.target.value()).str(), view.next, view.waiting});
  }
  return cli.print_list(encode(all.moves), table(rows), all.unreadable.empty());
}

Refusable<Exit> show_move_log(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  const std::vector<Event> events = TRY(TRY(cli.move_api())->log(host));
  TableRows rows{{"TIME", "MOVE", "STEP", "STATE", "BY"}};
  for (const Event& event : events) {
    rows.push_back({event.at.str(), event.move.str(), std::string(name_of(event.step)),
                    text("{} -> {}", event.from, event.to), event.by});
  }
  return cli.print(encode(events), table(rows));
}

}  // namespace

void add_move_commands(const CommandBuilder& top) {
  const CommandBuilder move = top.group("move", "Take an instance to another box");
  const auto start_command = [&](const char* name, const char* help, const Action& action) {
    return add_host_command(move, name, help, action, {.skips = RefusalCode::already_there})
        .required("--to", "DEST", "A box, or a region with one box")
        .flag("--verbose", verbose_help)
        .example("shop.example.com --to uk-1");
  };
  const auto host_command = [&](const char* name, const char* help, const Action& action) {
    return add_host_command(move, name, help, action, {.skips = RefusalCode::no_move})
        .flag("--verbose", verbose_help);
  };
  for (const CommandBuilder& command :
       {start_command("run", "Start a move, and follow it to its end", start_action(true)),
        start_command("start", "Start a move, and return", start_action(false))}) {
    command.flag("--offline", "Stop the app first, and copy then")
        .flag("--allow-upgrade", "Let the target run another build than the source, and record that")
        .flag("--dry-run",
              "Change nothing; have both boxes check, and list the blockers and what would stay");
  }
  start_command("stage", "Copy ahead while the app serves, so that the move has little left to send",
                stage_move);
  host_command("follow", "Take a move that has started to its end", follow_move);
  for (const CommandBuilder& command :
       {host_command("seal", "Send the stopped data, and seal it", verb_action(Verb::seal)),
        host_command("flip", "Make the target the holder, and have it land", verb_action(Verb::flip)),
        host_command("open", "Start the app on the target; there is no way back but a new move",
                     verb_action(Verb::open)),
        host_command("finish", "Clear up after open (twice), or close an aborted move",
                     verb_action(Verb::finish))}) {
    command.flag("--wait", "Wait until the gate opens, instead of refusing");
  }
  host_command("abort", "Go back to the source, at any time before open; or drop a staged copy",
               verb_action(Verb::abort));
  host_command("resolve", "Get a move out of being stuck, or past a box that is gone", resolve_move)
      .flag("--retry", "The cause is mended: run the stuck phase again")
      .flag("--serve-sealed",
            "A rollback cannot use the target's writes: serve the source's copy without them")
      .flag("--target-lost", "The target is off: the source recovers without its writes")
      .flag("--source-lost", "The source is off: go on from its seal, or end the move if there is none")
      .flag("--accept-difference",
            "Go on despite a failed audit, or a database that the target no longer has")
      .flag("--yes", "Accept the loss that the last four describe")
      .example("shop.example.com --retry");
  add_host_command(move, "status", "Show a move: its state, what it waits for, and every item",
                   show_move_status);
  add_host_command(move, "log", "Show every transition, with who made it and when", show_move_log);
  move.command("list", "Show the moves in flight, and staged copies", list_moves);
}

}  // namespace rehome
