#include <unistd.h>

#include <csignal>

#include "core/agent/agent.h"
#include "core/cli/commands.h"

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

Refusable<Exit> run_agent(Shell& shell, const Words& /*words*/) {
  hold_signals();
  Switchboard switchboard(TRY(shell.load()));
  warn_of_problems(switchboard);
  const std::unique_ptr<Agent> agent = TRY(locally(Agent::join(switchboard)));
  const BoxInfo box = switchboard.current()->config().box;
  log(switchboard, Level::info,
      text("box {} in region {} is ready, with rehome {}", box.name, box.region, release_version()));
  Status outcome;
  std::jthread passes([&](const std::stop_token& stop) {
    outcome = agent->run(stop);
    if (!stop.stop_requested()) ::kill(::getpid(), SIGTERM);
  });
  int64_t reloads = 0;
  for (int signal = 0; signal != SIGTERM && signal != SIGINT; signal = await_signal(1h)) {
    if (signal == SIGHUP) rewire(switchboard, *agent, ++reloads);
  }
  passes = {};
  TRY(locally(outcome));
  log(switchboard, Level::info, "the agent ends; apps keep running");
  return Exit::done;
}

}  // namespace

void add_agent_command(const Menu& top) {
  top.command("agent", "Run this box's instances, and its part in moves; SIGHUP reads the config again",
              run_agent);
}

}  // namespace rehome
