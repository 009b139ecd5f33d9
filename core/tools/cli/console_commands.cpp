#include "core/tools/cli/commands.h"
#include "core/tools/cli/service.h"
#include "core/tools/console/server.h"
#include "core/tools/console/tokens.h"

namespace rehome {
namespace {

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
      {[&] { task.log(Level::warning, "the console reads its config only at its start; restart it"); },
       [&] { return server.is_turning(); }});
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
