#include <unistd.h>

#include <csignal>

#include "core/agent/agent.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/service.h"
#include "core/tools/console/http_server.h"
#include "core/tools/console/monitor.h"
#include "core/tools/operations/guard.h"

namespace rehome {
namespace {

void log(const Switchboard& switchboard, Level level, std::string_view message) {
  switchboard.current()->log().write(level, message);
}

void warn_of_problems(const Switchboard& switchboard) {
  for (const std::string& problem : problems_of(*switchboard.current()))
    log(switchboard, Level::warning, problem);
}

void rewire(Switchboard& switchboard, Agent& agent, int64_t attempt) {
  const Problems problems = switchboard.reload();
  if (!problems.empty()) {
    // The count keeps the log from passing over a repeated answer to an operator's request.
    return log(switchboard, Level::error,
               text("reload {} changed nothing, and the old wiring stays in force: {}", attempt,
                    join(problems, "; ")));
  }
  warn_of_problems(switchboard);
  agent.take_up_new_wiring();
  log(switchboard, Level::info, text("rewired from {}", switchboard.current()->config().file));
}

Result<std::optional<HttpServer>> serve_metrics(const Switchboard& switchboard, const Agent& agent) {
  const std::optional<ConsoleSettings> settings = switchboard.current()->config().metrics;
  if (!settings) return std::nullopt;
  const console::Monitor monitor{[&agent] { return agent.metrics(); }, [&agent] { return agent.problems(); }};
  const auto reply = [monitor](const console::RequestHead& head, console::Exchange&, console::Connection&,
                               const std::stop_token&) {
    return console::monitor_reply(head, monitor).value_or(console::no_such_route());
  };
  HttpServer server = TRY(HttpServer::start(
      *settings, "metrics", reply,
      [&switchboard](Level level, std::string_view message) { log(switchboard, level, message); }));
  log(switchboard, Level::info, text("metrics are at {}/metrics", server.url()));
  return server;
}

struct Cleared {
  HostName host;
  bool may_start = true;
  REHOME_FIELDS(host, may_start)
};

Refusable<Exit> guard(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  TRY(check_may_start(*TRY(shell.task()), host));
  return shell.print(encode(Cleared{host}), text("{} may start on box {}", host, shell.config().box.name));
}

Refusable<Exit> run_agent(Shell& shell, const Words& /*words*/) {
  hold_signals();
  Switchboard switchboard(TRY(shell.load()));
  warn_of_problems(switchboard);
  const std::unique_ptr<Agent> agent = TRY(locally(Agent::join(switchboard)));
  const std::optional<HttpServer> server = TRY(locally(serve_metrics(switchboard, *agent)));
  const BoxInfo box = switchboard.current()->config().box;
  log(switchboard, Level::info,
      text("box {} in region {} is ready, with rehome {}", box.name, box.region, release_version()));
  Status outcome;
  std::jthread passes([&](const std::stop_token& stop) {
    outcome = agent->run(stop);
    if (!stop.stop_requested()) ::kill(::getpid(), SIGTERM);
  });
  int64_t reloads = 0;
  serve_until_ended({[&] { rewire(switchboard, *agent, ++reloads); }, [&] { return agent->is_turning(); }});
  passes = {};
  TRY(locally(outcome));
  log(switchboard, Level::info, "the agent ends; apps keep running");
  return Exit::done;
}

}  // namespace

void add_agent_command(const Menu& top) {
  top.command("agent", "Run this box's instances, and its part in moves; SIGHUP reads the config again",
              run_agent);
  top.command("guard",
              "Exit with 0 only if the instance may start on this box; for a unit's ExecCondition=", guard)
      .argument("HOST", "The instance")
      .example("shop.example.com");
}

}  // namespace rehome
