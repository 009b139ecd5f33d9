#include "core/tools/cli/commands.h"
#include "core/tools/cli/follower.h"

namespace rehome {
namespace {

Refusable<Exit> dry_run(Shell& shell, Desk& desk, const Words& words) {
  const HostName host = TRY(words.host());
  const Plan plan = TRY(desk.plan(host, mode_in(words), destination_in(words)));
  shell.print(encode(plan), describe(plan));
  return plan.ok ? Exit::done : Exit::refused;
}

Action start(bool and_follow) {
  return [and_follow](Shell& shell, const Words& words) -> Refusable<Exit> {
    if (!words.has("--dry-run")) hold_signals();
    const HostName host = TRY(words.host());
    Desk& desk = *TRY(shell.desk());
    if (words.has("--dry-run")) return dry_run(shell, desk, words);
    const View view = TRY(desk.start(host, mode_in(words), destination_in(words)));
    return and_follow ? follow_to_end(shell, desk, view) : print_view(shell, view);
  };
}

Refusable<Exit> follow(Shell& shell, const Words& words) {
  hold_signals();
  const HostName host = TRY(words.host());
  Desk& desk = *TRY(shell.desk());
  const View view = TRY(desk.status(host));
  if (!view.id)
    return refuse(RefusalCode::no_move,
                  "{} is not moving; `rehome move status {}` shows how its last move ended", host, host);
  return follow_to_end(shell, desk, view);
}

Refusable<Exit> stage(Shell& shell, const Words& words) {
  hold_signals();
  const HostName host = TRY(words.host());
  Desk& desk = *TRY(shell.desk());
  return Follower(shell, desk, TRY(desk.stage(host, destination_in(words))))
      .until([](View& view) -> std::optional<Exit> {
        if (view.staging) return view.staging->ready ? std::optional(Exit::done) : std::nullopt;
        Shell::say(view.id ? "A move has begun, and takes over what was staged."
                           : "The staged copy was dropped.");
        return Exit::move_failed;
      });
}

Action give(Verb verb) {
  return [verb](Shell& shell, const Words& words) -> Refusable<Exit> {
    hold_signals();
    const HostName host = TRY(words.host());
    Desk& desk = *TRY(shell.desk());
    if (!words.has("--wait")) return print_view(shell, TRY(desk.give(host, verb)));
    Follower follower(shell, desk, TRY(desk.status(host)));
    return follower.until([&](View& view) -> Refusable<std::optional<Exit>> {
      // No wait will open the gate of a verb that is not next, and the desk says why.
      if (view.next != name_of(verb)) {
        view = TRY(desk.give(host, verb));
        return Exit::done;
      }
      return TRY(follower.try_to_give(verb)) ? std::optional(Exit::done) : std::nullopt;
    });
  };
}

std::string flag_of(Resolution resolution) {
  return "--" + replace_all(std::string(name_of(resolution)), "_", "-");
}

Refusable<Exit> resolve(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  std::vector<Resolution> given;
  for (const std::string_view name : names_of<Resolution>()) {
    const Resolution resolution = enum_named<Resolution>(name).value();
    if (words.has(flag_of(resolution))) given.push_back(resolution);
  }
  if (given.size() != 1) {
    return refuse(
        RefusalCode::invalid_request,
        "give one of --retry, --serve-sealed, --target-lost, --source-lost and --accept-difference");
  }
  Desk& desk = *TRY(shell.desk());
  Refusable<View> view = desk.resolve(host, {given.front()});
  if (!view && view.error().code == RefusalCode::confirmation_needed && words.has("--yes")) {
    const std::string& loss = view.error().error;
    Shell::say(loss.substr(0, loss.rfind(';')) + ".");
    view = desk.resolve(host, {given.front(), true});
  }
  return print_view(shell, TRY(std::move(view)));
}

Refusable<Exit> status(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  return print_view(shell, TRY(TRY(shell.desk())->status(host)));
}

Refusable<Exit> list_moves(Shell& shell, const Words& /*words*/) {
  const MoveList all = TRY(TRY(shell.desk())->list());
  if (!all.unreadable.empty())
    Shell::say(text("left out, as their records are unreadable: {}", join(all.unreadable)));
  std::vector<std::vector<std::string>> rows{{"HOST", "MOVE", "STATE", "FROM", "TO", "NEXT", "WAITING"}};
  for (const View& view : all.moves) {
    const char* staging = view.staging && view.staging->ready ? "staged" : "staging";
    rows.push_back(
        {view.host.str(), view.id ? view.id->str() : "", view.id ? std::string(name_of(view.state)) : staging,
         view.source.value_or(view.holder).str(),
         (view.staging ? view.staging->target : view.target.value()).str(), view.next, view.waiting});
  }
  return shell.print_list(encode(all.moves), table(rows), all.unreadable.empty());
}

Refusable<Exit> log(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  const std::vector<Event> events = TRY(TRY(shell.desk())->log(host));
  std::vector<std::vector<std::string>> rows{{"TIME", "MOVE", "STEP", "STATE", "BY"}};
  for (const Event& event : events) {
    rows.push_back({event.at.str(), event.move.str(), std::string(name_of(event.step)),
                    text("{} -> {}", event.from, event.to), event.by});
  }
  return shell.print(encode(events), table(rows));
}

}  // namespace

void add_move_commands(const Menu& top) {
  const Menu move = top.group("move", "Take an instance to another box");
  const auto about_host = [&](const char* name, const char* help, const Action& action) {
    return move.command(name, help, action).argument("HOST", "The instance").example("shop.example.com");
  };
  constexpr const char* to_help = "A box, or a region with one box";
  for (const Menu& command : {about_host("run", "Start a move, and follow it to its end", start(true)),
                              about_host("start", "Start a move, and return", start(false))}) {
    command.required("--to", "DEST", to_help)
        .flag("--offline", "Stop the app first, and copy then")
        .flag("--allow-upgrade", "Let the target run another build than the source, and record that")
        .flag("--dry-run", "Change nothing; have both boxes check, and list the blockers and what would stay")
        .example("shop.example.com --to uk-1");
  }
  about_host("stage", "Copy ahead while the app serves, so that the move has little left to send", stage)
      .required("--to", "DEST", to_help)
      .example("shop.example.com --to uk-1");
  about_host("follow", "Take a move that has started to its end", follow);
  for (const Menu& command :
       {about_host("seal", "Send the stopped data, and seal it", give(Verb::seal)),
        about_host("flip", "Make the target the holder, and have it land", give(Verb::flip)),
        about_host("open", "Start the app on the target; there is no way back but a new move",
                   give(Verb::open)),
        about_host("finish", "Clear up after open (twice), or close an aborted move", give(Verb::finish))}) {
    command.flag("--wait", "Wait until the gate opens, instead of refusing");
  }
  about_host("abort", "Go back to the source, at any time before open; or drop a staged copy",
             give(Verb::abort));
  about_host("resolve", "Get a move out of being stuck, or past a box that is gone", resolve)
      .flag("--retry", "The cause is mended: run the stuck phase again")
      .flag("--serve-sealed",
            "A rollback cannot use the target's writes: serve the source's copy without them")
      .flag("--target-lost", "The target is off: the source recovers without its writes")
      .flag("--source-lost", "The source is off: go on from its seal, or end the move if there is none")
      .flag("--accept-difference",
            "Go on despite a failed audit, or a database that the target no longer has")
      .flag("--yes", "Accept the loss that the last four describe")
      .example("shop.example.com --retry");
  about_host("status", "Show a move: its state, what it waits for, and every item", status);
  about_host("log", "Show every transition, with who made it and when", log);
  move.command("list", "Show the moves in flight, and staged copies", list_moves);
}

}  // namespace rehome
