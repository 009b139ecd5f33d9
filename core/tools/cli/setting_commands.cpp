// The `setting` commands: set, unset and list.
#include "core/protocol/evidence.h"
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/holder_watch.h"
#include "core/tools/cli/host_selection.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/env/env_file.h"

namespace rehome {
namespace {

struct SettingLine {
  std::string name;
  std::optional<std::string> value;
  REHOME_FIELDS(name, value)
};

Refusable<Exit> print_settings(Cli& cli, const Record& record, bool with_values) {
  std::vector<SettingLine> lines;
  std::string shown;
  Task& task = *TRY(cli.task());
  TRY(load_shared_key(task, cli.config(), record.holder));
  const Settings settings = TRY(task.call(hooks::settings_read, {record.host, record.incarnation}));
  for (const auto& [name, value] : settings.variables) {
    lines.push_back({name, with_values ? std::optional(value) : std::nullopt});
    shown += with_values ? text("{}={}\n", name, value) : name + "\n";
  }
  return cli.print(encode(lines), shown);
}

Refusable<Exit> change_settings(Cli& cli, const CommandArgs& args, const Variables& set,
                                const std::vector<std::string>& unset, std::vector<Record>& touched) {
  const HostName host = TRY(args.host());
  Task& task = *TRY(cli.task());
  const Record record = TRY(read_instance(task, host));
  // Check that the holder has this key. Settings that it cannot decrypt would keep the app from starting.
  TRY(load_shared_key(task, cli.config(), record.holder));
  const Result<Nothing> changed = task.call(hooks::settings_change, {host, record.incarnation, set, unset});
  if (failed_with(changed, Code::invalid))
    return refuse(RefusalCode::invalid_request, "{}", changed.error().reason);
  TRY(changed);
  touched.push_back(TRY(touch_record(task, host)));
  const StateProperties& state = properties(record.state());
  const bool is_sealed = (!state.app_may_run() && state.seal != SealStatus::absent) ||
                         (record.state() == State::open && record.move->mode == Mode::offline);
  cli.advise(is_sealed
                 ? text("A move has sealed {}. Until the target has opened, settings that differ from the "
                        "sealed ones fail its item env-pin.",
                        host)
                 : "The app gets this at its next start.");
  return print_settings(cli, record, false);
}

Refusable<Exit> set_settings(Cli& cli, const CommandArgs& args, std::vector<Record>& touched) {
  Variables variables;
  for (const std::string& assignment : args.all("SETTING")) {
    const size_t equals = assignment.find('=');
    // The message does not quote the assignment, which may hold a secret.
    if (equals == std::string::npos || !is_variable_name(assignment.substr(0, equals))) {
      return refuse(RefusalCode::invalid_request,
                    "write each setting as NAME=VALUE, with letters, digits and '_' in NAME");
    }
    variables[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  return change_settings(cli, args, variables, {}, touched);
}

Refusable<Exit> unset_settings(Cli& cli, const CommandArgs& args, std::vector<Record>& touched) {
  return change_settings(cli, args, {}, args.all("NAME"), touched);
}

Refusable<Exit> list_settings(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  return print_settings(cli, TRY(read_instance(*TRY(cli.task()), host)), args.has("--values"));
}

// Declares a command that changes settings. Once it has returned, a wake starts the app with them.
CommandBuilder add_changing_command(const CommandBuilder& setting, const char* name, const char* help,
                                    decltype(&set_settings) change, HostRules rules) {
  const auto touched = std::make_shared<std::vector<Record>>();
  rules.afterwards = [touched](Cli& cli) {
    if (!touched->empty() &&
        !HolderWatch(cli, *cli.task().value()).await_sleepers(std::exchange(*touched, {})))
      Cli::say("warning: not every holder has confirmed this, so a wake may still use the old settings");
  };
  const auto action = [change, touched](Cli& cli, const CommandArgs& args) {
    return change(cli, args, *touched);
  };
  return add_host_command(setting, name, help, action, std::move(rules));
}

}  // namespace

void add_setting_commands(const CommandBuilder& top) {
  const CommandBuilder setting = top.group("setting", "An instance's variables, kept encrypted in the store");
  add_changing_command(
      setting, "set", "Set variables", set_settings,
      {.deed = "set variables of", .then = Parameter{"SETTING", "", "NAME=VALUE", true, true}})
      .example("shop.example.com LOG_LEVEL=debug");
  add_changing_command(
      setting, "unset", "Remove variables", unset_settings,
      {.deed = "remove variables of", .then = Parameter{"NAME", "", "A variable", true, true}})
      .example("shop.example.com LOG_LEVEL");
  add_host_command(setting, "list", "Show the variables' names", list_settings)
      .flag("--values", "Show their values too");
}

}  // namespace rehome
