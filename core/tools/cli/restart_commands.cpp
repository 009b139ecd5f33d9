// `instance restart` and `upgrade`. Both go through their hosts a few at a time, and stop at the first
// failure. `instance sleep` and `wake` reach the holder in the same way, but go on after a failure.
#include <deque>

#include "core/protocol/records.h"
#include "core/tools/cli/host_selection.h"
#include "core/tools/cli/move_text.h"
#include "core/tools/operations/restart.h"
#include "sdk/cpp/hooks/builds.h"

namespace rehome {
namespace {

constexpr int64_t usual_parallel = 4;
constexpr int64_t usual_parallel_orders = 16;
// How long the store may be out of reach before the command stops waiting. The holders go on without it.
constexpr Duration store_patience = 1min;

struct RestartLine {
  HostName host;
  BoxName box;
  RestartOutcome outcome = RestartOutcome::done;
  std::optional<std::string> version;
  std::optional<int64_t> pause_ms;
  std::string reason;
  REHOME_FIELDS(host, box, outcome, version, pause_ms, reason)
};

std::string describe_restart(const RestartLine& line) {
  const std::string deed = line.version ? text("upgrade to {}", *line.version) : "restart";
  if (line.outcome != RestartOutcome::done) {
    return text("{0}: the {1} {2}: {3}\nFor the app's own output, run `rehome logs {0}` on box {4}.",
                line.host, deed, line.outcome == RestartOutcome::undone ? "was undone" : "failed",
                line.reason, line.box);
  }
  if (!line.pause_ms) return text("{}: {}", line.host, line.reason);
  return text("{}: {} on box {}, with a pause of {}{}", line.host,
              line.version ? "upgraded to " + *line.version : "restarted", line.box,
              format_pause(*line.pause_ms), line.reason.empty() ? "" : "; " + line.reason);
}

std::string describe_order(const RestartLine& line, SleepOrder order) {
  const bool is_wake = order == SleepOrder::wake;
  if (line.outcome == RestartOutcome::done)
    return text("{}: {} on box {}", line.host, is_wake ? "awake" : "asleep", line.box);
  if (!is_wake) return text("{}: it stays awake: {}", line.host, line.reason);
  return text("{0}: the wake failed: {1}\nFor the app's own output, run `rehome logs {0}` on box {2}.",
              line.host, line.reason, line.box);
}

class RollOut {
 public:
  RollOut(Cli& cli, Task& task, const HostSelection& selection, RestartWish wish)
      : cli_(cli),
        task_(task),
        is_by_name_(selection.is_by_name),
        wish_(std::move(wish)),
        results_(cli, selection),
        waiting_(selection.hosts.begin(), selection.hosts.end()),
        has_passed_(wish_.order.has_value()) {}

  // The first instance goes alone, so that a bad build or config meets only one.
  Refusable<Exit> run(int64_t parallel) {
    MoveApi& api = *TRY(cli_.move_api());
    while (!under_way_.empty() || (!waiting_.empty() && !has_failed_)) {
      while (!has_failed_ && !waiting_.empty() && std::ssize(under_way_) < (has_passed_ ? parallel : 1))
        begin_next();
      if (!under_way_.empty()) api.await_change(250ms);
      std::erase_if(under_way_, [this](const Record& requested) { return has_ended(requested); });
    }
    for (const HostName& host : waiting_)
      results_.skip(host, "it was not begun, as another instance has failed");
    if (!waiting_.empty() && wish_.version == channels_build) {
      Cli::say(
          "Those that were not begun would still run the channel's build from their next start. To prevent "
          "that, `rehome build promote` the earlier build with --allow-older, or `rehome build hold` them.");
    }
    return results_.finish();
  }

 private:
  void begin_next() {
    const HostName host = waiting_.front();
    waiting_.pop_front();
    Refusable<Record> requested = request_restart(task_, host, wish_);
    if (requested && !wish_.version.empty() && !cli_.wants_json())
      Cli::say(text("{}: upgrading on box {}", host, requested->holder));
    if (requested) return under_way_.push_back(std::move(*requested));
    if (!is_by_name_ && requested.error().code == RefusalCode::wrong_state)
      return results_.skip(host, wish_.order ? requested.error().error : "it is stopped");
    results_.add(host, requested.error());
    has_failed_ = !wish_.order || requested.error().code == RefusalCode::store_unavailable;
  }

  bool has_ended(const Record& requested) {
    const Refusable<std::optional<Restart>> found = outcome_of_restart(task_, requested);
    const bool is_outage = !found && found.error().code == RefusalCode::store_unavailable;
    if (!is_outage) last_answer_ = Stopwatch();
    if ((found && !*found) || (is_outage && last_answer_.elapsed() < store_patience)) return false;
    const bool is_done = found && (*found)->outcome == RestartOutcome::done;
    has_failed_ = has_failed_ || (wish_.order ? is_outage : !is_done);
    if (!found) {
      results_.add(requested.host, found.error());
      return true;
    }
    const Restart& restart = **found;
    has_passed_ = has_passed_ || (is_done && restart.pause_ms);
    RestartLine line{requested.host,  requested.holder, restart.outcome,
                     restart.version, restart.pause_ms, restart.reason};
    if (restart.version.empty()) line.version.reset();
    if (restart.version == channels_build) line.version = "the channel's build";
    results_.add(line.host, is_done ? Exit::done : Exit::move_failed,
                 {encode(line), wish_.order ? describe_order(line, *wish_.order) : describe_restart(line)});
    return true;
  }

  Cli& cli_;
  Task& task_;
  bool is_by_name_;
  RestartWish wish_;
  HostResults results_;
  std::deque<HostName> waiting_;
  std::vector<Record> under_way_;
  bool has_passed_;  // An instance has been restarted and has come back, or none needs to go first.
  bool has_failed_ = false;
  Stopwatch last_answer_;
};

Refusable<Exit> restart_instances(Cli& cli, const CommandArgs& args) {
  const int64_t parallel = TRY(args.number("--parallel", 1, 1000)).value_or(usual_parallel);
  const HostSelection selection = TRY(select_hosts(cli, args));
  TRY(confirm_hosts(args, selection, "restart"));
  return RollOut(cli, *TRY(cli.task()), selection, {operator_name()}).run(parallel);
}

Action order_action(SleepOrder order) {
  return [order](Cli& cli, const CommandArgs& args) -> Refusable<Exit> {
    const int64_t parallel = TRY(args.number("--parallel", 1, 1000)).value_or(usual_parallel_orders);
    const HostSelection selection = TRY(select_hosts(cli, args));
    TRY(confirm_hosts(args, selection, order == SleepOrder::wake ? "wake" : "put to sleep"));
    return RollOut(cli, *TRY(cli.task()), selection, {.requested_by = operator_name(), .order = order})
        .run(parallel);
  };
}

// Refuses a version that is not published, and leaves out the matches whose app has no published build.
Refusable<void> keep_upgradable(Task& task, HostSelection& selection,
                                const std::optional<VersionName>& version) {
  const std::vector<PublishedBuild> builds = TRY(task.call(hooks::builds_list, {})).builds;
  std::vector<HostName> kept;
  for (const HostName& host : selection.hosts) {
    const AppName app = TRY(read_instance(task, host)).app;
    const auto fits = [&](const PublishedBuild& build) {
      return build.app == app && version.value_or(build.version) == build.version;
    };
    if (std::ranges::any_of(builds, fits)) {
      kept.push_back(host);
    } else if (selection.is_by_name || std::ranges::count(builds, app, &PublishedBuild::app) > 0) {
      return refuse(RefusalCode::not_found,
                    "{} is of app {}, which has no published build{}; see `rehome build list`", host, app,
                    version ? " " + version->str() : "");
    }
  }
  if (kept.empty())
    return refuse(RefusalCode::not_found,
                  "none of these instances has a published build; see `rehome build publish`");
  selection.hosts = std::move(kept);
  return {};
}

Refusable<Exit> upgrade_instances(Cli& cli, const CommandArgs& args) {
  const int64_t parallel = TRY(args.number("--parallel", 1, 1000)).value_or(usual_parallel);
  std::optional<VersionName> version;
  if (args.has("--to")) version = TRY(args.as<VersionName>("--to"));
  HostSelection selection = TRY(select_hosts(cli, args));
  Task& task = *TRY(cli.task());
  TRY(keep_upgradable(task, selection, version));
  TRY(confirm_hosts(args, selection, "upgrade"));
  const RestartWish wish{operator_name(), version ? version->str() : std::string(channels_build),
                         args.has("--allow-older")};
  return RollOut(cli, task, selection, wish).run(parallel);
}

CommandBuilder rolls_out(const CommandBuilder& command) {
  return takes_hosts(command)
      .option("--parallel", "N", "How many at a time, after the first has gone alone; else 4")
      .flag("--yes", "Do not ask before working on several instances");
}

}  // namespace

void add_restart_command(const CommandBuilder& instance) {
  rolls_out(instance.command("restart", "Stop and start the app, and hold its requests meanwhile",
                             restart_instances))
      .example("shop.example.com");
}

void add_sleep_commands(const CommandBuilder& instance) {
  for (const CommandBuilder& command :
       {instance.command("sleep", "Stop the app now, until a request or a timer wakes it",
                         order_action(SleepOrder::sleep)),
        instance.command("wake", "Start a sleeping instance, and wait until it is healthy",
                         order_action(SleepOrder::wake))}) {
    takes_hosts(command)
        .option("--parallel", "N", "How many at a time; else 16")
        .flag("--yes", "Do not ask before working on several instances")
        .example("shop.example.com");
  }
}

void add_upgrade_command(const CommandBuilder& top) {
  rolls_out(top.command("upgrade", "Change to another published build, and go back if that fails",
                        upgrade_instances))
      .option("--to", "VERSION", "The build; else that of the app's channel")
      .flag("--allow-older", "Vouch that this older build can open data that a newer one has migrated")
      .example("--app shop --to 1.4.0");
}

}  // namespace rehome
