#include "core/cli/commands.h"
#include "core/cli/move_text.h"

namespace rehome {
namespace {

constexpr Duration redraw_interval = 200ms;

Exit print_view(const Shell& shell, const View& view) { return shell.print(encode(view), describe(view)); }

Mode mode_in(const Words& words) { return words.has("--offline") ? Mode::offline : Mode::live; }
Destination destination_in(const Words& words) {
  return {.to = words["--to"], .allow_upgrade = words.has("--allow-upgrade")};
}

// Watches a move for a command that waits on it. Signals must be held.
class Follower {
 public:
  // Gives the exit status when the command is done, and nothing while it is to wait.
  using Look = std::function<Refusable<std::optional<Exit>>(View&)>;

  Follower(Shell& shell, Desk& desk, View first) : shell_(shell), desk_(desk), view_(std::move(first)) {
    if (view_.failed) old_failure_ = failure_stamp();
  }

  Refusable<Exit> until(const Look& look) {
    while (true) {
      display_.show(view_);
      const int64_t before = changes_;
      Refusable<std::optional<Exit>> verdict = look(view_);
      if (verdict && *verdict) return end(**verdict, "");
      if (!verdict) TRY(bear(verdict.error()));
      if (view_.stuck) return end(Exit::move_failed, ways_out(view_));
      if (has_failed())
        return end(Exit::move_failed, how_to_go_on("The move cannot go on as it is. Mend that"));
      if (await_signal(0ms) != 0)
        return end(Exit::error,
                   how_to_go_on(view_.mode == Mode::live ? "Interrupted. The move goes on by itself; wait"
                                                         : "Interrupted. The move stays as it is; wait"));
      if (changes_ != before) continue;
      desk_.await_change(redraw_interval);
      Refusable<View> next = desk_.status(view_.host);
      if (!next) TRY(bear(next.error()));
      if (next) view_ = std::move(*next);
    }
  }

  // Gives the verb if its gate is open, and says whether it did. A gate that has shut again is no error.
  Refusable<bool> try_to_give(Verb verb) {
    if (view_.next != name_of(verb) || !view_.waiting.empty()) return false;
    Refusable<View> given = desk_.give(view_.host, verb);
    if (!given && http_status(given.error().code) == 409) return false;
    view_ = TRY(std::move(given));
    ++changes_;
    return true;
  }

 private:
  Refusable<void> bear(const Refusal& trouble) {
    if (trouble.code != RefusalCode::store_unavailable) return tl::unexpected(trouble);
    display_.say("  waiting: " + trouble.error);
    return {};
  }

  std::string failure_stamp() const {
    std::string stamp;
    for (const ReportView& report : view_.reports) {
      if (report.phase == Phase::failed && report.fresh) stamp += report.at.str();
    }
    return stamp;
  }

  // A failure from before this command may have been mended since, so the box gets one more pass.
  bool has_failed() const {
    return view_.failed && (old_failure_.empty() || failure_stamp() != old_failure_);
  }

  std::string how_to_go_on(std::string_view beginning) const {
    if (!view_.id)
      return text("{} and run `rehome move stage` again, or drop the copy with `rehome move abort {}`.",
                  beginning, view_.host);
    return text(
        "{} and go on with `rehome move follow {}`{}.", beginning, view_.host,
        view_.can_abort ? text(", or go back with `rehome move abort {}` and then follow", view_.host) : "");
  }

  Exit end(Exit status, const std::string& advice) {
    display_.clear();
    print_view(shell_, view_);
    if (!advice.empty()) Shell::say(advice);
    return status;
  }

  Shell& shell_;
  Desk& desk_;
  View view_;
  std::string old_failure_;
  int64_t changes_ = 0;
  ProgressDisplay display_;
};

Refusable<Exit> follow_to_end(Shell& shell, Desk& desk, const View& first) {
  Follower follower(shell, desk, first);
  return follower.until([&](View& view) -> Refusable<std::optional<Exit>> {
    if (view.id != first.id) {
      if (!view.last || view.last->id != first.id || view.last->outcome != MoveOutcome::done)
        return Exit::move_failed;
      if (view.serving != Serving::unhealthy) return Exit::done;
      Shell::say(text(
          "The data has moved, but the app is not healthy on box {}; `rehome instance show {}` says why.",
          view.holder, view.host));
      return Exit::error;
    }
    // A live move's agents give its verbs, unless the one that would is lost.
    if (view.failed || (view.mode == Mode::live && view.lost.empty())) return std::nullopt;
    if (const std::optional<Verb> verb = enum_named<Verb>(view.next)) TRY(follower.try_to_give(*verb));
    return std::nullopt;
  });
}

Refusable<Exit> dry_run(Shell& shell, Desk& desk, const Words& words) {
  const HostName host = TRY(words.host());
  const Plan plan = TRY(desk.plan(host, mode_in(words), destination_in(words)));
  shell.print(encode(plan), describe(plan));
  return plan.ok ? Exit::done : Exit::refused;
}

Action start(bool and_follow) {
  return [and_follow](Shell& shell, const Words& words) -> Refusable<Exit> {
    hold_signals();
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
    return refuse(RefusalCode::invalid_request,
                  "give one of --retry, --target-lost, --source-lost and --accept-difference");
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
  const std::vector<View> views = TRY(TRY(shell.desk())->list());
  std::vector<std::vector<std::string>> rows{{"HOST", "MOVE", "STATE", "FROM", "TO", "NEXT", "WAITING"}};
  for (const View& view : views) {
    const char* staging = view.staging && view.staging->ready ? "staged" : "staging";
    rows.push_back(
        {view.host.str(), view.id ? view.id->str() : "", view.id ? std::string(name_of(view.state)) : staging,
         view.source.value_or(view.holder).str(),
         (view.staging ? view.staging->target : view.target.value()).str(), view.next, view.waiting});
  }
  return shell.print(encode(views), table(rows));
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
    return move.command(name, help, action).argument("HOST", "The instance");
  };
  constexpr const char* to_help = "A box, or a region with one box";
  for (const Menu& command : {about_host("run", "Start a move, and follow it to its end", start(true)),
                              about_host("start", "Start a move, and return", start(false))}) {
    command.required("--to", "DEST", to_help)
        .flag("--offline", "Stop the app first, and copy then")
        .flag("--allow-upgrade", "Let the target run another build than the source, and record that")
        .flag("--dry-run", "Change nothing; list every blocker, and what would stay behind");
  }
  about_host("stage", "Copy ahead while the app serves, so that the move has little left to send", stage)
      .required("--to", "DEST", to_help);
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
      .flag("--target-lost", "The target is off: the source recovers without its writes")
      .flag("--source-lost", "The source is off: go on from its seal, or end the move if there is none")
      .flag("--accept-difference",
            "Go on despite a failed audit, or a database that the target no longer has")
      .flag("--yes", "Accept the loss that the last three describe");
  about_host("status", "Show a move: its state, what it waits for, and every item", status);
  about_host("log", "Show every transition, with who made it and when", log);
  move.command("list", "Show the moves in flight, and staged copies", list_moves);
}

}  // namespace rehome
