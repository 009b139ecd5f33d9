// `rehome reload`, which asks the running agent to reload through its control socket.
#include "core/agent/control_socket.h"
#include "core/tools/cli/commands.h"

namespace rehome {
namespace {

struct ReloadReport {
  bool reloaded = false;
  std::vector<std::string> changes;
  Problems problems;
  Problems warnings;
  REHOME_FIELDS(reloaded, changes, problems, warnings)
};

Refusable<Exit> report_reload(const Cli& cli, const ReloadReport& report) {
  if (!report.reloaded) {
    if (cli.wants_json()) cli.print(encode(report), "");
    Cli::say(text("{}\nThe reload is refused, and a running agent keeps its old wiring.",
                  join(report.problems, "\n")));
    return Exit::usage;
  }
  for (const std::string& warning : report.warnings) Cli::say("warning: " + warning);
  return cli.print(encode(report), report.changes.empty()
                                       ? "reloaded; nothing has changed"
                                       : text("reloaded\n  {}", join(report.changes, "\n  ")));
}

Refusable<Exit> reload_agent(Cli& cli, const CommandArgs& /*args*/) {
  const tl::expected<Config, Problems> config = load_config(cli.config_file(), Installation::find());
  if (!config) return report_reload(cli, {.problems = config.error()});
  const Result<AgentAnswer> answer = ask_agent(Disk(config->box.data_dir), AgentRequest::reload, 5min);
  if (failed_with(answer, Code::not_found)) {
    return refuse(RefusalCode::failed,
                  "no agent answers for the data_dir {}; start one, or restart it if it runs another "
                  "data_dir or an earlier release",
                  config->box.data_dir);
  }
  TRY(locally(answer));
  ReloadReport report{answer->problems.empty(), answer->changes, answer->problems, answer->warnings};
  if (std::error_code ignored; !std::filesystem::equivalent(answer->file, config->file, ignored))
    report.warnings.push_back(text("the agent reads {}, and not {}", answer->file, config->file));
  return report_reload(cli, report);
}

}  // namespace

void add_reload_command(const CommandBuilder& top) {
  top.command("reload", "Have the running agent read its config again, and show what changed", reload_agent);
}

}  // namespace rehome
