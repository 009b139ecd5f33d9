#include "core/tools/cli/host_selection.h"

#include <algorithm>
#include <set>
#include <span>

#include "core/agent/deployment.h"
#include "core/config/setting.h"
#include "core/protocol/records.h"
#include "core/tools/cli/questions.h"
#include "core/tools/console/client.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome {
namespace {

constexpr const char* hosts_help = "The instances, by host name";
// Each further host would wait for the store as long as these did.
constexpr int outages_until_giving_up = 2;

bool has_host_filter(const CommandArgs& args, HostSource source) {
  return source != HostSource::none && (args.has("--app") || args.has("--box") || args.has("--all"));
}

Refusable<console::InstancePage> list_candidates(Cli& cli, const CommandArgs& args, HostSource source) {
  if (args.has("--console")) return list_console_instances(cli.console_address());
  Task& task = *TRY(cli.task());
  const BoxInfo& here = cli.config().box;
  console::InstancePage listing;
  if (source == HostSource::this_box) {
    for (const Row& row : TRY(locally(task.call(hooks::registry_rows, {}))).rows)
      listing.instances.push_back({.host = row.host, .app = row.app, .box = here.name});
    return listing;
  }
  TRY(check_store_exists(task, here));
  for (const Record& record : TRY(read_instances(task, &listing.unreadable)))
    listing.instances.push_back({.host = record.host, .app = record.app, .box = record.holder});
  return listing;
}

Refusable<HostSelection> select_by_filter(Cli& cli, const CommandArgs& args, HostSource source) {
  std::optional<AppName> app;
  std::optional<BoxName> box;
  if (args.has("--app")) app = TRY(args.as<AppName>("--app"));
  if (args.has("--box")) box = TRY(args.as<BoxName>("--box"));
  if (args.has("--all") && (app || box))
    return refuse(RefusalCode::invalid_request,
                  "--all means every instance; leave it out, or --app and --box");
  const console::InstancePage listing = TRY(list_candidates(cli, args, source));
  HostSelection selection{.unreadable = listing.unreadable};
  for (const InstanceStatus& each : listing.instances) {
    if ((!app || each.app == *app) && (!box || each.box == *box)) selection.hosts.push_back(each.host);
  }
  std::ranges::sort(selection.hosts);
  if (!selection.hosts.empty() || !selection.unreadable.empty()) return selection;
  return refuse(RefusalCode::no_instance, "there is no instance{}{}; see `rehome instance list`",
                app ? text(" of app {}", *app) : "", box ? text(" on box {}", *box) : "");
}

std::string count_of_instances(size_t count) { return text("{} instance{}", count, count == 1 ? "" : "s"); }

// Puts the host in front of a single line, or above several, unless they begin with it.
std::string under_host(const HostName& host, std::string_view lines) {
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  const bool is_named = lines.starts_with(host.str() + " ") || lines.starts_with(host.str() + ":");
  if (lines.find('\n') == std::string_view::npos)
    return is_named ? std::string(lines) : text("{}: {}", host, lines.empty() ? "nothing to show" : lines);
  if (is_named) return text("{}\n\n", lines);
  return text("{}:\n  {}\n\n", host, replace_all(std::string(lines), "\n", "\n  "));
}

// Returns how many of `words` are hosts, if the argument `then` follows them.
Refusable<size_t> count_host_words(Cli& cli, const std::vector<std::string>& words, const Parameter& then) {
  if (words.size() <= 1) return words.size();
  const size_t most = words.size() - (then.is_required ? 1 : 0);
  if (then.is_required && !then.is_list) return most;
  // Only the store can tell a second host from a version or a variable.
  size_t count = 1;
  for (; count < most; ++count) {
    const Result<HostName> host = HostName::parse(words[count]);
    if (!host || host->str() != words[count]) break;
    const Result<std::optional<Record>> record = read_record(*TRY(cli.task()), *host);
    if (!failed_with(record, Code::corrupt) && !existing(TRY(record), *host)) break;
  }
  return count;
}

// The parser puts all positional words into HOST. This moves those that belong to `then`.
Refusable<CommandArgs> with_following_argument(Cli& cli, CommandArgs args, const HostRules& rules) {
  if (!rules.then) return args;
  const Parameter& then = *rules.then;
  std::vector<std::string> words = args.all("HOST");
  const bool has_filter = has_host_filter(args, rules.source);
  const size_t hosts = has_filter ? 0 : TRY(count_host_words(cli, words, then));
  const std::vector<std::string> rest(words.begin() + static_cast<ptrdiff_t>(hosts), words.end());
  if (rest.empty() && then.is_required && (has_filter || hosts > 0))
    return refuse(RefusalCode::invalid_request, "{} is required, after the hosts", then.name);
  if (rest.size() > 1 && !then.is_list) {
    return refuse(RefusalCode::invalid_request, "{} {}, and only one {} may follow", config::shown(rest[0]),
                  has_filter ? "cannot be a host beside --app, --box or --all" : "is no instance", then.name);
  }
  words.resize(hosts);
  args.set("HOST", words);
  args.set(then.name, rest);
  return args;
}

Refusable<Exit> run_captured(Cli& cli, CommandArgs args, const HostName& host, const Action& action,
                             Printed& printed) {
  args.set("HOST", {host.str()});
  cli.capture_into(&printed);
  Refusable<Exit> status = action(cli, args);
  cli.capture_into(nullptr);
  return status;
}

Exit run_for_each_host(Cli& cli, const CommandArgs& args, const HostSelection& selection,
                       const Action& action, const HostRules& rules) {
  HostResults results(cli, selection);
  int outages = 0;
  for (const HostName& host : selection.hosts) {
    if (cli.is_interrupted() || outages == outages_until_giving_up) {
      results.add(
          host, refusal(RefusalCode::failed, "not tried, as {}",
                        cli.is_interrupted() ? "the command was interrupted" : "the store is out of reach"));
      continue;
    }
    Printed printed;
    const Refusable<Exit> status = run_captured(cli, args, host, action, printed);
    outages = !status && status.error().code == RefusalCode::store_unavailable ? outages + 1 : 0;
    if (status) {
      results.add(host, *status, printed);
    } else if (!selection.is_by_name && status.error().code == rules.skips) {
      results.skip(host, status.error().error);
    } else {
      results.add(host, status.error());
    }
  }
  return results.finish();
}

}  // namespace

CommandBuilder takes_hosts(const CommandBuilder& command) {
  return command.list("HOST", "", hosts_help)
      .option("--app", "APP", "Instead of names: every instance of this app")
      .option("--box", "BOX", "Instead of names: every instance on this box; with --app, that app's")
      .flag("--all", "Instead of names: every instance");
}

Refusable<HostSelection> select_hosts(Cli& cli, const CommandArgs& args, HostSource source) {
  if (args.has("HOST") == has_host_filter(args, source)) {
    return refuse(RefusalCode::invalid_request, "{}",
                  args.has("HOST") ? "name the hosts, or choose them with --app, --box or --all, but not both"
                                   : "HOST is required, or else --app, --box or --all");
  }
  if (!args.has("HOST")) return select_by_filter(cli, args, source);
  HostSelection selection{.is_single = args.all("HOST").size() == 1, .is_by_name = true};
  std::set<HostName> named;
  for (const std::string& word : args.all("HOST")) {
    const Result<HostName> host = HostName::parse(word);
    if (!host) return refuse(RefusalCode::invalid_request, "{}", host.error().reason);
    if (named.insert(*host).second) selection.hosts.push_back(*host);
  }
  return selection;
}

std::string first_hosts(const std::vector<HostName>& hosts, std::string_view separator) {
  constexpr size_t most_named = 50;
  if (hosts.size() <= most_named) return join(hosts, separator);
  return text("{}{}and {} more", join(std::span(hosts).first(most_named), separator), separator,
              hosts.size() - most_named);
}

Refusable<void> confirm_hosts(const CommandArgs& args, const HostSelection& selection,
                              std::string_view deed) {
  if (selection.is_single || selection.hosts.empty()) return {};
  Cli::say(text("To {} {}:\n  {}", deed, count_of_instances(selection.hosts.size()),
                first_hosts(selection.hosts, "\n  ")));
  return confirm(args, "Go on?");
}

HostResults::HostResults(const Cli& cli, const HostSelection& selection)
    : cli_(cli), is_single_(selection.is_single) {
  for (const HostName& host : selection.unreadable) {
    add(host, refusal(RefusalCode::unreadable_object,
                      "its record is unreadable, so it was left out; restore or remove the record"));
  }
}

void HostResults::add(const HostName& host, Exit status, const Printed& printed) {
  Exit written = Exit::done;
  if (is_single_) {
    written = cli_.print(printed.json, printed.lines);
  } else if (!cli_.wants_json()) {
    written = cli_.print({}, under_host(host, printed.lines));
  }
  entries_.push_back({host, static_cast<int64_t>(status == Exit::done ? written : status), printed.json});
}

void HostResults::add(const HostName& host, const Refusal& refusal) {
  if (is_single_) {
    cli_.report_refusal(refusal);
  } else {
    const std::string sentence = describe_refusal(refusal);
    Cli::say("rehome: " + (sentence.starts_with(host.str() + " ") || sentence.starts_with(host.str() + ":")
                               ? sentence
                               : text("{}: {}", host, sentence)));
  }
  entries_.push_back(
      {.host = host, .exit = static_cast<int64_t>(exit_status_of(refusal)), .refusal = refusal});
}

void HostResults::skip(const HostName& host, const std::string& why) {
  if (!cli_.wants_json()) cli_.print({}, under_host(host, why.substr(0, why.find(';')) + "; skipped"));
  entries_.push_back({.host = host, .skipped = why});
}

Exit HostResults::finish() const {
  Exit worst = Exit::done;
  for (const Exit status : {Exit::refused, Exit::usage, Exit::error, Exit::move_failed}) {
    if (std::ranges::count(entries_, static_cast<int64_t>(status), &Entry::exit) > 0) worst = status;
  }
  if (is_single_) return worst;
  std::vector<HostName> failed;
  for (const Entry& entry : entries_) {
    if (entry.exit != 0) failed.push_back(entry.host);
  }
  if (!failed.empty())
    Cli::say(text("Failed for {} of {}: {}", failed.size(), count_of_instances(entries_.size()),
                  first_hosts(failed)));
  const Exit written = cli_.print(encode(Document{failed.empty(), entries_}), "");
  return worst == Exit::done ? written : worst;
}

void run_for_host(Cli& cli, CommandArgs args, const HostName& host, const Action& action,
                  HostResults& results) {
  Printed printed;
  const Refusable<Exit> status = run_captured(cli, std::move(args), host, action, printed);
  if (status) results.add(host, *status, printed);
  if (!status) results.add(host, status.error());
}

CommandBuilder add_host_command(const CommandBuilder& group, const char* name, const char* help,
                                Action action, HostRules rules) {
  const auto run = [action = std::move(action), rules](Cli& cli,
                                                       const CommandArgs& given) -> Refusable<Exit> {
    if (rules.hides_info_log) cli.hide_info_log();
    const auto finish = [&](Refusable<Exit> status) {
      if (rules.afterwards) rules.afterwards(cli);
      return status;
    };
    const CommandArgs args = TRY(with_following_argument(cli, given, rules));
    const HostSelection selection = TRY(select_hosts(cli, args, rules.source));
    if (selection.is_single) return finish(action(cli, args));
    const auto is_given = [&](const std::string& flag) { return args.has(flag); };
    if (rules.deed != nullptr &&
        (rules.deed_flags.empty() || std::ranges::any_of(rules.deed_flags, is_given)))
      TRY(confirm_hosts(args, selection, rules.deed));
    return finish(run_for_each_host(cli, args, selection, action, rules));
  };
  const CommandBuilder command = group.command(name, help, run);
  if (rules.source == HostSource::none) {
    command.arguments("HOST", hosts_help);
  } else {
    takes_hosts(command);
  }
  if (rules.then) command.with(*rules.then);
  if (rules.deed != nullptr) command.flag("--yes", "Do not ask before doing this to several instances");
  return command.example("shop.example.com");
}

}  // namespace rehome
