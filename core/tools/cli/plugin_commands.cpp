// The `plugin` commands: verify, list and catalogue. plugin_new_command.cpp has `plugin new`.
#include <algorithm>
#include <array>

#include "core/config/setting.h"
#include "core/tools/cli/commands.h"
#include "core/tools/verify/inventory.h"
#include "core/tools/verify/verify.h"
#include "sdk/cpp/base/digest.h"

namespace rehome {
namespace {

using verify::Verdict;

struct HookEntry {
  std::string hook;
  std::vector<std::string> traits;
  std::string contract;
  Value args;
  Value result;
  REHOME_FIELDS(hook, traits, contract, args, result)
};

Refusable<verify::Options> options_in(const CommandArgs& args) {
  verify::Options options{.allow_effects = args.has("--allow-effects"), .only = args["--case"]};
  options.runs_suites = !args.has("--no-suites");
  options.thorough = args.has("--thorough");
  options.store = args["--store"];
  options.warn = Cli::say;
  if (args.has("--store") && options.store.find("://") == std::string::npos)
    return refuse(RefusalCode::invalid_request, "--store takes a URL, such as file:///tmp/empty");
  if (args.has("--timeout")) {
    options.limit = parse_duration(args["--timeout"]).value_or(0ms);
    if (options.limit < 1s)
      return refuse(RefusalCode::invalid_request, "--timeout takes a duration of 1s or more");
  }
  const std::vector<std::string> cases = verify::case_names();
  if (args.has("--case") && std::ranges::count(cases, options.only) == 0) {
    return refuse(RefusalCode::invalid_request, "--case cannot choose '{}'; {}", options.only,
                  config::suggest(options.only, {cases.begin(), cases.end()}));
  }
  return options;
}

std::string verification_text(const verify::Verification& verification) {
  constexpr std::array verdicts{"passed", "FAILED", "not run"};
  TableRows rows{{"CASE", "VERDICT"}};
  std::map<Verdict, int> counts;
  for (const verify::CaseReport& each : verification.cases) {
    const std::vector<std::string> lines = each.findings.empty() ? std::vector{each.note} : each.findings;
    rows.push_back({each.name, verdicts.at(static_cast<size_t>(each.verdict)), lines.front()});
    for (size_t i = 1; i < lines.size(); ++i) rows.push_back({"", "", lines[i]});
    ++counts[each.verdict];
  }
  std::string lines = table(rows) + "\n";
  for (const verify::Reply& call : verification.calls) {
    if (call.outcome != Outcome::ok)
      lines += text("{} answered its sample with {}: {}\n", call.hook, call.outcome, call.reason);
  }
  if (!verification.not_called.empty()) {
    lines += text("Not called: {}. If the config names nothing real, give --allow-effects.\n",
                  join(verification.not_called));
  }
  return lines + text("{}: {} passed, {} failed, {} not run{}", verification.library, counts[Verdict::passed],
                      counts[Verdict::failed], counts[Verdict::not_run],
                      verification.ok && !verification.complete ? "; it is only partly verified" : "");
}

Refusable<Exit> verify_library(Cli& cli, const CommandArgs& args) {
  const verify::Options options = TRY(options_in(args));
  const auto subject = verify::find_subject(args["LIBRARY"], args["--config"]);
  if (!subject) return refuse(RefusalCode::invalid_config, "{}", join(subject.error(), "\n"));
  const verify::Verification verification = verify::verify(*subject, options);
  const Exit printed = cli.print(encode(verification), verification_text(verification));
  return verification.ok ? printed : Exit::error;
}

// Joins the names of hooks, with a group's name in place of its hooks if all of them are there.
std::string abbreviate_hooks(const std::vector<std::string>& hooks) {
  const auto has = [&](const CataloguedHook& hook) { return std::ranges::count(hooks, hook.name) > 0; };
  std::vector<std::string_view> names;
  for (const CataloguedHook& hook : catalogue()) {
    const bool is_complete = std::ranges::all_of(catalogue(), [&](const CataloguedHook& other) {
      return other.group() != hook.group() || has(other);
    });
    const std::string_view name = is_complete ? hook.group() : hook.name;
    if (has(hook) && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (std::ranges::count(hooks, "*") > 0) names.emplace_back("*");
  return names.empty() ? "-" : join(names, ",");
}

Refusable<Exit> list_plugins(Cli& cli, const CommandArgs& args) {
  constexpr size_t digest_digits = 12;
  Config config;
  if (args.has("--config") || is_present(cli.config_file()).value_or(true)) {
    // Do not use cli.task(), whose wiring may start helper processes.
    auto loaded = load_config(cli.config_file(), Installation::find());
    if (!loaded) return refuse(RefusalCode::invalid_config, "{}", join(loaded.error(), "\n"));
    config = std::move(*loaded);
  } else {
    Cli::say(text("there is no {}, so these are only the bundled plugins", cli.config_file()));
  }
  const std::vector<verify::Listed> plugins = verify::list_plugins(config);
  TableRows rows{{"PLUGIN", "NAME", "VERSION", "SHA256", "PROVIDES", "WIRED TO", "LIBRARY"}};
  std::string problems;
  for (const verify::Listed& each : plugins) {
    rows.push_back({each.plugin, each.name, each.version,
                    each.sha256 ? each.sha256->str().substr(0, digest_digits) : "",
                    abbreviate_hooks(each.provides), abbreviate_hooks(each.wired),
                    each.bundled ? text("{} (bundled)", each.library.stem()) : each.library.native()});
    for (const std::string& problem : each.problems) problems += text("\n{}: {}", each.plugin, problem);
  }
  return cli.print(encode(plugins), table(rows) + problems);
}

Refusable<Exit> show_catalogue(Cli& cli, const CommandArgs& /*args*/) {
  std::vector<HookEntry> entries;
  TableRows rows{{"HOOK", "TRAITS", "CONTRACT"}};
  for (const CataloguedHook& hook : catalogue()) {
    const HookEntry& entry = entries.emplace_back(
        HookEntry{hook.name, hook.trait_names(), hook.contract, hook.args_schema(), hook.answer_schema()});
    rows.push_back({entry.hook, join(entry.traits, ","), entry.contract});
  }
  return cli.print(encode(entries), table(rows));
}

}  // namespace

void add_plugin_commands(const CommandBuilder& top) {
  const CommandBuilder plugin = top.group("plugin", "Write, check and list plugins");
  add_plugin_new_command(plugin);
  plugin
      .command("verify",
               "Check a library against the plugin rules and the contracts of its hooks, on scratch boxes. "
               "--config gives a box's config that has the plugin, or a file with only the plugin's config",
               verify_library)
      .argument("LIBRARY", "A path, a bundled name, or an entry of the box's config")
      .flag("--allow-effects", "The config names nothing real, so call the hooks that change things too")
      .option("--case", "NAME", "Of the cases after `calls`, run only this one, or only this suite's")
      .flag("--no-suites", "Check only the plugin rules, and run no contract suite")
      .flag("--thorough", "Run the suites at full size, with a restart at every fault point")
      .option("--store", "URL", "An empty store for the suites to use and to empty again; else a directory")
      .option("--timeout", "DURATION",
              "How long a step may take, a fifth of it once its time is up; else 10s")
      .example("./oncall.so");
  plugin.command("list", "Show each configured and bundled plugin, what it is wired to, and any problem",
                 list_plugins);
  plugin.command("catalogue", "Show every hook's traits and contract, and with --json its types",
                 show_catalogue);
}

}  // namespace rehome
