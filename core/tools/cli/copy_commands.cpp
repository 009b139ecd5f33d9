// The commands for copies of an instance outside a move: `relocate`, `export` and `prune`.
#include <cstdlib>

#include "core/config/setting.h"
#include "core/protocol/records.h"
#include "core/protocol/resolution.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/follower.h"
#include "core/tools/cli/host_selection.h"
#include "core/tools/cli/recover_command.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {
namespace {

Refusable<Exit> relocate(Cli& cli, const CommandArgs& args) {
  const HostSelection selection = TRY(select_hosts(cli, args));
  if (!selection.is_single) {
    RecoveryOptions options{.hosts = selection.hosts};
    options.hosts.insert(options.hosts.end(), selection.unreadable.begin(), selection.unreadable.end());
    return recover_instances(cli, args, std::move(options));
  }
  const HostName& host = selection.hosts.front();
  Task& task = *TRY(cli.task());
  const Relocation relocation = TRY(plan_relocation(task, host, destination_in(args), operator_name()));
  const std::string loss = describe_relocation_loss(relocation, task.now());
  say_stubs(relocation.move.stubs);
  if (!args.has("--yes")) return refuse_unconfirmed(loss);
  Cli::say(loss + ".");
  TRY(await_silence(task, TRY(read_last_heartbeat(task, relocation.record.holder))));
  block_stop_signals();
  TRY(begin_relocation(task, relocation));
  MoveApi& api = *TRY(cli.move_api());
  View first = TRY(api.status(host));
  first.id = relocation.move.id;
  Refusable<Exit> ended = follow_to_end(cli, api, first, wording_in(args));
  if (ended == Exit::done) remove_relocation_seal(task, host, relocation.move.id);
  return ended;
}

Refusable<Exit> export_with(Cli& cli, Task& task, const CommandArgs& args) {
  ExportRequest request{.staged = args.has("--staged"), .ltx = args.has("--ltx")};
  request.host = TRY(args.host());
  if (args["DIR"].empty()) return refuse(RefusalCode::invalid_request, "name the folder to export to");
  request.dir = config::absolute_path(args["DIR"]);
  if (cli.is_for_several()) {
    if (args.has("--env-file"))
      return refuse(RefusalCode::invalid_request, "--env-file belongs to one instance; export one at a time");
    TRY(locally(make_directories(request.dir, 0700)));
    request.dir /= request.host.str();
  }
  if (args.has("--evicted")) request.evicted = TRY(args.as<LaneId>("--evicted"));
  if (request.evicted && request.staged)
    return refuse(RefusalCode::invalid_request, "give either --evicted or --staged");
  if (!args["--env-file"].empty()) request.env_file = config::absolute_path(args["--env-file"]);
  Result<std::optional<Record>> read = read_record(task, request.host);
  if (failed_with(read, Code::corrupt))
    Cli::say(text("warning: {}", std::exchange(read, std::nullopt).error()));
  request.record = TRY(std::move(read));

  const Result<Exported> done = task.call(hooks::export_copy, request);
  if (failed_with(done, Code::conflict))
    return refuse(RefusalCode::already_exists, "{}", done.error().reason);
  if (failed_with(done, Code::not_found) && done.error().outcome == Outcome::fail)
    return refuse(RefusalCode::no_copy, "{}", done.error().reason);
  const Exported exported = TRY(locally(done));
  for (const Note& note : exported.warnings) Cli::say(text("warning: {}: {}", note.path, note.reason));
  return cli.print(encode(exported),
                   text("wrote {} to {}, from the {} copy{}", format_bytes(exported.bytes), exported.dir,
                        exported.copy, exported.at ? text(" of {}", *exported.at) : ""));
}

// Exports with only --store and --key, through a temporary config in `scratch`. That box joins no fleet, and
// writes nothing to the store.
Refusable<Exit> export_without_box(Cli& cli, const CommandArgs& args, const Path& scratch) {
  const std::string& store = args["--store"];
  const auto quoted = [](const std::string& value) { return to_json(Value::string(value)); };
  TRY(locally(write_durably(
      scratch / "rehome.yaml",
      text("box: export\ndata_dir: data\nkey_file: {}\nstore: {}\n",
           quoted(config::absolute_path(args["--key"])),
           quoted(store.find(':') == std::string::npos ? config::absolute_path(store).native() : store)))));
  auto loaded = load_config(scratch / "rehome.yaml", Installation::find());
  if (!loaded) {
    const std::string& problem = loaded.error().front();
    const size_t own = problem.find(": store: ");
    return refuse(RefusalCode::invalid_request, "{}",
                  own == std::string::npos ? problem : "--" + problem.substr(own + 2));
  }
  Wiring wiring(std::move(*loaded));
  Task task(wiring);
  return export_with(cli, task, args);
}

Refusable<Exit> export_files(Cli& cli, const CommandArgs& args) {
  if (!args.has("--store") && !args.has("--key")) return export_with(cli, *TRY(cli.task()), args);
  if (args["--store"].empty() || args["--key"].empty())
    return refuse(RefusalCode::invalid_request, "give both --store and --key, or neither");
  std::error_code unset;
  std::string scratch = std::filesystem::temp_directory_path(unset) / "rehome-XXXXXX";
  if (::mkdtemp(scratch.data()) == nullptr) TRY(locally(Status(os_error(errno, "cannot create", scratch))));
  Refusable<Exit> status = export_without_box(cli, args, scratch);
  static_cast<void>(remove_durably(scratch));
  return status;
}

// Rounds down to a whole number of days, hours, minutes or seconds, whichever is the largest that fits.
std::string format_age(Duration age) {
  for (const Duration unit : std::initializer_list<Duration>{24h, 1h, 1min}) {
    if (age >= unit) return format_duration(age / unit * unit);
  }
  return text("{}s", age / 1s);
}

Refusable<Exit> prune(Cli& cli, const CommandArgs& args) {
  PruneRequest request{.remove = args.has("--yes")};
  request.older_than = TRY(args.duration("--older-than", 0ms));
  if (request.remove && !request.older_than)
    return refuse(RefusalCode::invalid_request,
                  "--yes deletes only with --older-than, such as --older-than 30d");
  if (args.has("--discard")) request.discard = TRY(args.as<HostName>("--discard"));
  if (args.has("HOST")) request.only = TRY(args.host());
  Task& task = *TRY(cli.task());
  for (const auto& [name, app] : cli.config().apps) request.apps.push_back(app);
  const Result<Leftovers> asked = task.call(hooks::prune, request);
  const Leftovers found = failed_with(asked, Code::unavailable) ? TRY(asked) : TRY(locally(asked));

  std::map<LeftoverFate, int64_t> bytes;
  TableRows rows{{"HOST", "KIND", "AGE", "SIZE", "FATE", "PLACE", ""}};
  for (const Leftover& each : found.items) {
    bytes[each.fate] += each.bytes;
    rows.push_back({each.host.str(), std::string(name_of(each.kind)),
                    each.age_ms ? format_age(*each.age_ms) : "?", format_bytes(each.bytes),
                    each.fate == LeftoverFate::recent ? "" : std::string(name_of(each.fate)), each.place,
                    each.reason});
  }
  std::string summary = "Nothing was deleted; --older-than DURATION --yes does that.";
  if (request.older_than)
    summary = text("{} is due; --yes deletes it.", format_bytes(bytes[LeftoverFate::due]));
  if (request.remove) summary = text("Deleted {}.", format_bytes(bytes[LeftoverFate::removed]));
  const Exit printed =
      cli.print(encode(found), found.items.empty() ? "Nothing is parked or left." : table(rows) + summary);
  return bytes.contains(LeftoverFate::failed) ? Exit::error : printed;
}

// With no host, and with --all, one pass covers everything, which includes what deleted instances have left.
Refusable<Exit> prune_chosen(Cli& cli, const CommandArgs& args) {
  if (!args.has("HOST") && !args.has("--app") && !args.has("--box")) return prune(cli, args);
  const HostSelection selection = TRY(select_hosts(cli, args));
  HostResults results(cli, selection);
  for (const HostName& host : selection.hosts) run_for_host(cli, args, host, prune, results);
  return results.finish();
}

}  // namespace

void add_copy_commands(const CommandBuilder& top) {
  takes_hosts(top.command("relocate", "Recover an instance from a dead box, from its standby copy", relocate))
      .required("--to", "DEST", "A box, or a region with one box")
      .flag("--allow-upgrade", "Let the target run another build than the dead box, and record that")
      .flag("--yes", "Vouch that the box is off, and accept the loss of what the copy lacks")
      .flag("--verbose", verbose_help)
      .example("shop.example.com --to uk-1");
  add_host_command(
      top, "export", "Write a standby, staged or evicted copy out as plain files", export_files,
      {.then = Parameter{"DIR", "", "A new folder; with several instances, each gets one in it", true}})
      .flag("--ltx", "Write each database as a snapshot that `litestream restore` reads")
      .flag("--staged", "Take the staged copy, even if there is a standby copy")
      .option("--evicted", "LANE", "Take this evicted copy, of those that `rehome prune` lists")
      .option("--env-file", "FILE", "Write the instance's env file here")
      .option("--store", "URL", "With --key, in place of a config")
      .option("--key", "FILE", "The deployment's key")
      .example("shop.example.com ./shop");
  takes_hosts(top.command("prune",
                          "List what is parked on this box or left in its stores, and delete it if told to",
                          prune_chosen))
      .option("--older-than", "DURATION", "What is at least this old is due, such as 30d")
      .option("--discard", "HOST",
              "This instance's data is due even if it is open, has changed, or exists nowhere else")
      .flag("--yes", "Delete what is due")
      .example("--older-than 30d");
}

}  // namespace rehome
