#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <thread>

#include "core/agent/agent.h"
#include "core/config/setting.h"
#include "core/tools/cli/cli.h"
#include "core/tools/cli/commands.h"
#include "core/tools/console/auth.h"
#include "core/tools/console/http_server.h"
#include "core/tools/console/monitor.h"
#include "core/tools/console/server.h"
#include "core/tools/operations/guard.h"

namespace rehome {
namespace {

// The protocol is sd_notify(3)'s. With no service manager, nobody listens.
void notify_manager(std::string_view state) {
  std::string name = from_environment("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.starts_with('@')) name.front() = '\0';
  if (name.empty() || name.size() > sizeof address.sun_path) return;
  name.copy(address.sun_path, name.size());
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL | MSG_DONTWAIT,
           reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size()));
}

// Nothing when no watchdog is set for this process.
std::optional<Duration> watchdog_interval() {
  const std::string pid = from_environment("WATCHDOG_PID");
  const int64_t microseconds = config::whole_number(from_environment("WATCHDOG_USEC")).value_or(0);
  if (microseconds <= 0 || (!pid.empty() && pid != std::to_string(::getpid()))) return std::nullopt;
  return std::max(10ms, Duration(microseconds / 1000 / 4));
}

void serve_until_ended(const std::function<void()>& on_sighup, const std::function<bool()>& is_responsive) {
  const std::optional<Duration> watchdog = watchdog_interval();
  notify_manager("READY=1");
  for (int signal = 0; signal != SIGTERM && signal != SIGINT; signal = await_signal(watchdog.value_or(1h))) {
    if (signal == SIGHUP) {
      notify_manager("RELOADING=1");
      on_sighup();
      notify_manager("READY=1");
    }
    if (watchdog && is_responsive()) notify_manager("WATCHDOG=1");
  }
  notify_manager("STOPPING=1");
}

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
  serve_until_ended([&] { rewire(switchboard, *agent, ++reloads); }, [&] { return agent->is_turning(); });
  passes = {};
  TRY(locally(outcome));
  log(switchboard, Level::info, "the agent ends; apps keep running");
  return Exit::done;
}

struct CreatedToken {
  TokenName name;
  TokenRole role;
  std::string token;
  REHOME_FIELDS(name, role, token)
};

struct RevokedToken {
  TokenName name;
  bool revoked = true;
  REHOME_FIELDS(name, revoked)
};

Refusable<Exit> run_console(Shell& shell, const Words& /*words*/) {
  hold_signals();
  Task& task = *TRY(shell.task());
  console::PageFiles page = TRY(locally(console::PageFiles::load(Installation::find().page_dir)));
  const HttpServer server = TRY(locally(start_console(task.wiring(), std::move(page))));
  task.log(Level::info, text("listening on {}", server.url()));
  if (server.is_exposed_without_tls()) {
    task.log(Level::warning, "tokens cross the network in clear; set console.tls, or listen on 127.0.0.1");
  }
  serve_until_ended(
      [&] { task.log(Level::warning, "the console reads its config only at its start; restart it"); },
      [&] { return server.is_turning(); });
  task.log(Level::info, "shutting down");
  return Exit::done;
}

Refusable<Tokens> tokens_of(Shell& shell) {
  Task& task = *TRY(shell.task());
  Key key = TRY(locally(Key::load(shell.config().box.key_file)));
  return Tokens(task, std::move(key));
}

Refusable<Exit> create_token(Shell& shell, const Words& words) {
  CreatedToken created;
  created.name = TRY(words.as<TokenName>("NAME"));
  created.role = TRY(words.as<TokenRole>("--role"));
  const Tokens tokens = TRY(tokens_of(shell));
  created.token = TRY(tokens.create(created.name, created.role));
  Shell::say("The token is shown only this once. Commands with --console take it from REHOME_TOKEN.");
  return shell.print(encode(created), created.token + "\n");
}

Refusable<Exit> list_tokens(Shell& shell, const Words& /*words*/) {
  const Tokens tokens = TRY(tokens_of(shell));
  const std::vector<ListedToken> listed = TRY(tokens.list());
  std::vector<std::vector<std::string>> rows{{"NAME", "ROLE", "CREATED"}};
  for (const ListedToken& token : listed) {
    rows.push_back({token.name.str(), token.role ? token.role->str() : "-",
                    token.created_at ? token.created_at->str() : token.problem});
  }
  return shell.print(encode(listed), table(rows));
}

Refusable<Exit> revoke_token(Shell& shell, const Words& words) {
  const TokenName name = TRY(words.as<TokenName>("NAME"));
  const Tokens tokens = TRY(tokens_of(shell));
  TRY(tokens.revoke(name));
  return shell.print(encode(RevokedToken{name}), text("revoked {}\n", name));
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

void add_console_commands(const Menu& top) {
  top.command("console", "Serve a web page and the move commands over HTTP, to operators", run_console);
  const Menu token = top.group("token", "Tokens for the console");
  token.command("create", "Make a token and print it, once", create_token)
      .argument("NAME", "Who it is for; moves are recorded under this name")
      .required("--role", "ROLE", "operator, or member (who sees no move routes)")
      .example("ops --role operator");
  token.command("list", "Show the tokens' names and roles", list_tokens);
  token.command("revoke", "End a token at once, on every console", revoke_token)
      .argument("NAME", "The token's name")
      .example("ops");
}

}  // namespace rehome
