#include "core/tools/cli/questions.h"

#include <unistd.h>

#include <iostream>

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

struct ShownPlan {
  bool ok = false;
  std::vector<std::string> changes;
  std::vector<std::string> notes;
  std::vector<std::string> blockers;
  REHOME_FIELDS(ok, changes, notes, blockers)
};

// Returns nothing if there is no terminal to ask on.
std::optional<std::string> ask_on_terminal(const std::string& question) {
  if (::isatty(STDIN_FILENO) != 1) return std::nullopt;
  std::cerr << escape_controls(question) << ' ' << std::flush;
  std::string answer;
  std::getline(std::cin, answer);
  return std::string(trim(answer));
}

}  // namespace

Refusable<void> confirm(const CommandArgs& args, const std::string& question) {
  if (args.has("--yes")) return {};
  const std::string answer = ascii_lower(ask_on_terminal(question + " [y/N]").value_or(""));
  if (answer == "y" || answer == "yes") return {};
  return refuse(RefusalCode::confirmation_needed, "nothing was changed; answer y, or add --yes");
}

Refusable<std::optional<Exit>> agree_to(const Cli& cli, const CommandArgs& args, const std::string& heading,
                                        const Changes& changes) {
  const ShownPlan plan{changes.blockers.empty(), changes.list(), changes.notes, changes.blockers};
  std::string lines = heading + "\n";
  for (const std::string& change : plan.changes) lines += text("  {}\n", change);
  if (plan.changes.empty()) lines += "  nothing has to change\n";
  for (const std::string& note : plan.notes) lines += text("note: {}\n", note);
  for (const std::string& blocker : plan.blockers) lines += text("blocked: {}\n", blocker);
  if (!plan.ok || args.has("--dry-run")) {
    cli.print(encode(plan), lines + "Nothing was changed.");
    return plan.ok ? Exit::done : Exit::refused;
  }
  Cli::say(lines);
  if (!plan.changes.empty()) TRY(confirm(args, "Go on?"));
  return std::nullopt;
}

Refusable<ServiceChoices> service_choices(const CommandArgs& args, const std::string& unit) {
  ServiceChoices choices{.unit = unit, .port = TRY(args.number("--port", 1, UINT16_MAX))};
  if (args.has("--app")) choices.app = TRY(args.as<AppName>("--app"));
  if (args.has("--dir")) choices.dir = normal_directory(std::filesystem::absolute(args["--dir"]));
  for (const std::string& path : args.all("--outside"))
    choices.outside.push_back(normal_directory(std::filesystem::absolute(path)));
  choices.ask = [](const std::string& question, const char* option) -> Refusable<std::string> {
    if (const std::string answer = ask_on_terminal(question).value_or(""); !answer.empty()) return answer;
    return refuse(RefusalCode::invalid_request, "{} Say it with {}", question, option);
  };
  return choices;
}

Refusable<SshLogin> login_in(const CommandArgs& args, const char* name) {
  const Result<SshLogin> login = SshLogin::parse(args[name]);
  if (!login) return refuse(RefusalCode::invalid_request, "{}: {}", name, login.error().reason);
  return *login;
}

}  // namespace rehome
