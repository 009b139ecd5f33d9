// The commands that run as services, `agent` and `console`, and those that go with them: `guard` and `token`.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <thread>

#include "core/agent/agent.h"
#include "core/agent/control_socket.h"
#include "core/agent/deployment.h"
#include "core/agent/reloader.h"
#include "core/config/setting.h"
#include "core/host/arming.h"
#include "core/tools/cli/cli.h"
#include "core/tools/cli/commands.h"
#include "core/tools/console/auth.h"
#include "core/tools/console/http_server.h"
#include "core/tools/console/monitor.h"
#include "core/tools/console/server.h"
#include "core/tools/operations/guard.h"

namespace rehome {
namespace {

// Sends a state to systemd, as sd_notify(3) does. Does nothing if there is no service manager.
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

// Returns how often to ping systemd's watchdog, or nullopt if none is set for this process.
std::optional<Duration> watchdog_interval() {
  const std::string pid = from_environment("WATCHDOG_PID");
  const int64_t microseconds = config::whole_number(from_environment("WATCHDOG_USEC")).value_or(0);
  if (microseconds <= 0 || (!pid.empty() && pid != std::to_string(::getpid()))) return std::nullopt;
  return std::max(10ms, Duration(microseconds / 1000 / 4));
}

// Tells systemd that the process is ready, and blocks until SIGTERM, SIGINT, or a SIGHUP for which
// `on_sighup` returns false. Returns that signal. It pings the watchdog only while `is_responsive` returns
// true. block_stop_signals() must have been called.
int serve_until_terminated(const std::function<bool()>& on_sighup,
                           const std::function<bool()>& is_responsive) {
  const std::optional<Duration> watchdog = watchdog_interval();
  notify_manager("READY=1");
  int signal = 0;
  for (; signal != SIGTERM && signal != SIGINT; signal = await_signal(watchdog.value_or(1h))) {
    if (signal == SIGHUP) {
      notify_manager("RELOADING=1");
      if (!on_sighup()) return signal;
      notify_manager("READY=1");
    }
    if (watchdog && is_responsive()) notify_manager("WATCHDOG=1");
  }
  notify_manager("STOPPING=1");
  return signal;
}

void log_to(const CurrentWiring& current_wiring, Level level, std::string_view message) {
  current_wiring.current()->log().write(level, message);
}

Result<std::optional<HttpServer>> serve_metrics(const CurrentWiring& current_wiring, const Agent& agent) {
  const std::optional<ConsoleSettings> settings = current_wiring.current()->config().metrics;
  if (!settings) return std::nullopt;
  const console::Monitor monitor{[&agent] { return agent.metrics(); }, [&agent] { return agent.problems(); }};
  const auto reply = [monitor](const console::RequestHead& head, console::Exchange&, console::Connection&,
                               const std::stop_token&) {
    return console::monitor_reply(head, monitor).value_or(console::no_such_route());
  };
  HttpServer server = TRY(HttpServer::start(
      *settings, "metrics", reply,
      [&current_wiring](Level level, std::string_view message) { log_to(current_wiring, level, message); }));
  log_to(current_wiring, Level::info, text("metrics are at {}/metrics", server.url()));
  return server;
}

struct GuardVerdict {
  HostName host;
  bool may_start = true;
  REHOME_FIELDS(host, may_start)
};

Refusable<Exit> guard(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  TRY(check_may_start(*TRY(cli.task()), host));
  return cli.print(encode(GuardVerdict{host}), text("{} may start on box {}", host, cli.config().box.name));
}

// Returns whether the agent has ended because its store has moved.
Refusable<bool> run_agent_once(Cli& cli) {
  CurrentWiring current_wiring(TRY(cli.load()));
  warn_of_problems(current_wiring);
  const std::unique_ptr<Agent> agent = TRY(locally(Agent::join(current_wiring)));
  const std::optional<HttpServer> server = TRY(locally(serve_metrics(current_wiring, *agent)));
  const BoxInfo box = current_wiring.current()->config().box;
  Reloader reloader(current_wiring, *agent);
  // The apps matter more than this socket, for which a full disk may have no room.
  const auto control = ControlSocket::open(Disk(box.data_dir), [&](AgentRequest request) {
    return request == AgentRequest::reload ? reloader.reload() : reloader.describe();
  });
  if (!control)
    log_to(current_wiring, Level::warning, text("only SIGHUP can reload this agent: {}", control.error()));
  log_to(current_wiring, Level::info,
         text("box {} in region {} is ready, with rehome {}", box.name, box.region, release_version()));
  Status outcome;
  std::jthread passes([&](const std::stop_token& stop) {
    outcome = agent->run(stop);
    if (!stop.stop_requested()) ::kill(::getpid(), agent->has_store_moved() ? SIGHUP : SIGTERM);
  });
  const auto reload = [&] {
    if (!agent->has_store_moved()) reloader.reload();
    return !agent->has_store_moved();
  };
  const int signal = serve_until_terminated(reload, [&] { return agent->is_turning(); });
  passes = {};
  TRY(locally(outcome));
  if (signal == SIGHUP) return true;
  log_to(current_wiring, Level::info, "the agent ends; apps keep running");
  return false;
}

Refusable<Exit> run_agent(Cli& cli, const CommandArgs& /*args*/) {
  block_stop_signals();
  for (bool goes_on = true; goes_on;) goes_on = TRY(run_agent_once(cli));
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

Refusable<Exit> run_console(Cli& cli, const CommandArgs& /*args*/) {
  block_stop_signals();
  Task& task = *TRY(cli.task());
  console::PageFiles page = TRY(locally(console::PageFiles::load(Installation::find().page_dir)));
  const HttpServer server = TRY(locally(start_console(task.wiring(), std::move(page))));
  task.log(Level::info, text("listening on {}", server.url()));
  if (server.is_exposed_without_tls()) {
    task.log(Level::warning, "tokens cross the network in clear; set console.tls, or listen on 127.0.0.1");
  }
  serve_until_terminated(
      [&] {
        task.log(Level::warning, "the console reads its config only at its start; restart it");
        return true;
      },
      [&] { return server.is_responsive(); });
  task.log(Level::info, "shutting down");
  return Exit::done;
}

Refusable<Tokens> tokens_of(Cli& cli) {
  Task& task = *TRY(cli.task());
  Key key = TRY(locally(Key::load(cli.config().box.key_file)));
  return Tokens(task, std::move(key));
}

Refusable<Exit> create_token(Cli& cli, const CommandArgs& args) {
  CreatedToken created;
  created.name = TRY(args.as<TokenName>("NAME"));
  created.role = TRY(args.as<TokenRole>("--role"));
  const Tokens tokens = TRY(tokens_of(cli));
  // No console could read a token that was made with another key.
  const Status fits = check_key_fits_store(*TRY(cli.task()), cli.config().box);
  if (failed_with(fits, Code::forbidden)) TRY(locally(fits));
  TRY(fits);
  created.token = TRY(tokens.create(created.name, created.role));
  Cli::say("The token is shown only this once. Commands with --console take it from REHOME_TOKEN.");
  return cli.print(encode(created), created.token + "\n");
}

Refusable<Exit> list_tokens(Cli& cli, const CommandArgs& /*args*/) {
  const Tokens tokens = TRY(tokens_of(cli));
  const std::vector<ListedToken> listed = TRY(tokens.list());
  TableRows rows{{"NAME", "ROLE", "CREATED"}};
  for (const ListedToken& token : listed) {
    rows.push_back({token.name.str(), token.role ? token.role->str() : "-",
                    token.created_at ? token.created_at->str() : token.problem});
  }
  return cli.print(encode(listed), table(rows));
}

Refusable<Exit> revoke_token(Cli& cli, const CommandArgs& args) {
  const TokenName name = TRY(args.as<TokenName>("NAME"));
  const Tokens tokens = TRY(tokens_of(cli));
  TRY(tokens.revoke(name));
  return cli.print(encode(RevokedToken{name}), text("revoked {}\n", name));
}

}  // namespace

void add_agent_command(const CommandBuilder& top) {
  top.command("agent", "Run this box's instances, and its part in moves", run_agent);
  add_reload_command(top);
  top.command("guard",
              "Exit with 0 only if the instance may start on this box; for a unit's ExecCondition=", guard)
      .argument("HOST", "The instance")
      .example("shop.example.com");
}

void add_console_commands(const CommandBuilder& top) {
  top.command("console", "Serve a web page and the move commands over HTTP, to operators", run_console);
  const CommandBuilder token = top.group("token", "Tokens for the console");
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
