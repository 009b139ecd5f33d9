// instance replicate, relocate, export and prune.
#include <cstdlib>

#include "core/cli/commands.h"
#include "core/cli/follower.h"
#include "core/moves/records.h"
#include "core/moves/relocation.h"
#include "core/wiring/arming.h"
#include "sdk/model/hooks/registry.h"
#include "sdk/model/keys.h"

namespace rehome {
namespace {

constexpr Duration shortest_replication = 100ms;

struct Replication {
  HostName host;
  std::optional<std::string> replication;
  REHOME_FIELDS(host, replication)
};

Refusable<void> check_can_replicate(const Task& task) {
  const Config& config = task.wiring().config();
  if (!config.has_data_store)
    return refuse(RefusalCode::no_data_store, "box {} has no data store for a standby copy; give it one",
                  config.box.name);
  const RoleState state = arming_of(task.wiring(), hooks::standby_send);
  if (state.armed) return {};
  return refuse(RefusalCode::not_armed, "box {} cannot make a standby copy, for want of {}", config.box.name,
                join(state.missing));
}

Refusable<Exit> replicate(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  const std::optional<Duration> every = TRY(words.duration("--every", shortest_replication));
  if (every.has_value() == words.has("--off"))
    return refuse(RefusalCode::invalid_request, "give one of --every DURATION and --off");
  Task& task = *TRY(shell.task());
  const Record record = TRY(read_instance(task, host));
  if (record.holder != shell.config().box.name)
    return refuse(RefusalCode::wrong_box, "the replication of {} is set on box {}; run this there", host,
                  record.holder);
  if (every) TRY(check_can_replicate(task));
  const Result<Nothing> set = record.move ? failure(Code::conflict, "it is moving")
                                          : task.call(hooks::registry_set_replication, {host, "", every});
  if (failed_with(set, Code::conflict))
    return refuse(RefusalCode::move_in_flight, "{} is held by a move; try again when that has ended", host);
  TRY(locally(set));
  // A new revision of the record has the agent look.
  TRY(change_record(task, host, [](const std::optional<Record>& present) { return present; }));
  const auto shown = every ? std::optional(format_duration(*every)) : std::nullopt;
  return shell.print(
      encode(Replication{host, shown}),
      shown ? text("{0} is copied every {1}; `rehome instance show {0}` says when it last was", host, *shown)
            : text("{} is copied no more, and its agent drops the standby copy", host));
}

Refusable<Exit> relocate(Shell& shell, const Words& words) {
  const HostName host = TRY(words.host());
  Task& task = *TRY(shell.task());
  const Relocation relocation = TRY(plan_relocation(task, host, destination_in(words), operator_name()));
  const std::string loss = loss_in(relocation, task.now());
  if (!words.has("--yes"))
    return refuse(RefusalCode::confirmation_needed, "{}; to go ahead, say it again with --yes", loss);
  Shell::say(loss + ".");
  TRY(check_holder_is_dead(task, relocation.record));
  hold_signals();
  TRY(begin_relocation(task, relocation));
  Desk& desk = *TRY(shell.desk());
  View first = TRY(desk.status(host));
  first.id = relocation.move.id;
  Refusable<Exit> ended = follow_to_end(shell, desk, first);
  // A sealer would remove it.
  if (ended == Exit::done)
    static_cast<void>(task.call(hooks::store_remove, keys::seal(host, relocation.move.id)));
  return ended;
}

Path full_path(const std::string& written) {
  const Path path = std::filesystem::absolute(written).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

Refusable<Exit> export_with(Shell& shell, Task& task, const Words& words) {
  ExportRequest request{.staged = words.has("--staged"), .ltx = words.has("--ltx")};
  request.host = TRY(words.host());
  if (words["DIR"].empty()) return refuse(RefusalCode::invalid_request, "name the folder to export to");
  request.dir = full_path(words["DIR"]);
  if (!words["--env-file"].empty()) request.env_file = full_path(words["--env-file"]);
  Result<std::optional<Record>> read = read_record(task, request.host);
  if (failed_with(read, Code::corrupt))
    Shell::say(text("warning: {}", std::exchange(read, std::nullopt).error()));
  request.record = TRY(std::move(read));

  const Result<Exported> done = task.call(hooks::export_copy, request);
  if (failed_with(done, Code::conflict))
    return refuse(RefusalCode::already_exists, "{}", done.error().reason);
  if (failed_with(done, Code::not_found) && done.error().outcome == Outcome::fail)
    return refuse(RefusalCode::no_copy, "{}", done.error().reason);
  const Exported exported = TRY(locally(done));
  for (const Note& note : exported.warnings) Shell::say(text("warning: {}: {}", note.path, note.reason));
  return shell.print(encode(exported),
                     text("wrote {} to {}, from the {} copy{}", format_bytes(exported.bytes), exported.dir,
                          exported.copy, exported.at ? text(" of {}", *exported.at) : ""));
}

// The box that it makes up in `scratch` joins no fleet, and writes nothing to the store.
Refusable<Exit> export_without_box(Shell& shell, const Words& words, const Path& scratch) {
  const std::string& store = words["--store"];
  const auto quoted = [](const std::string& value) { return to_json(Value::string(value)); };
  TRY(locally(write_durably(
      scratch / "rehome.yaml",
      text("box: export\ndata_dir: data\nkey_file: {}\nstore: {}\n", quoted(full_path(words["--key"])),
           quoted(store.find(':') == std::string::npos ? full_path(store).native() : store)))));
  auto config = load_config(scratch / "rehome.yaml", Installation::find());
  if (!config)
    return refuse(RefusalCode::invalid_request, "--store: {}", split(config.error().front(), ':').back());
  Wiring wiring(std::move(*config));
  Task task(wiring);
  return export_with(shell, task, words);
}

Refusable<Exit> export_files(Shell& shell, const Words& words) {
  if (!words.has("--store") && !words.has("--key")) return export_with(shell, *TRY(shell.task()), words);
  if (words["--store"].empty() || words["--key"].empty())
    return refuse(RefusalCode::invalid_request, "give both --store and --key, or neither");
  std::error_code unset;
  std::string scratch = std::filesystem::temp_directory_path(unset) / "rehome-XXXXXX";
  if (::mkdtemp(scratch.data()) == nullptr) TRY(locally(Status(os_error(errno, "cannot create", scratch))));
  Refusable<Exit> status = export_without_box(shell, words, scratch);
  static_cast<void>(remove_durably(scratch));
  return status;
}

// To the largest unit that it has.
std::string rough(Duration age) {
  for (const Duration unit : std::initializer_list<Duration>{24h, 1h, 1min}) {
    if (age >= unit) return format_duration(age / unit * unit);
  }
  return text("{}s", age / 1s);
}

Refusable<Exit> prune(Shell& shell, const Words& words) {
  PruneRequest request{.remove = words.has("--yes")};
  request.older_than = TRY(words.duration("--older-than", 0ms));
  if (request.remove && !request.older_than)
    return refuse(RefusalCode::invalid_request,
                  "--yes deletes only with --older-than, such as --older-than 30d");
  if (words.has("HOST")) request.only = TRY(words.host());
  Task& task = *TRY(shell.task());
  for (const auto& [name, app] : shell.config().apps) request.apps.push_back(app);
  const Leftovers found = TRY(locally(task.call(hooks::prune, request)));

  std::map<LeftoverFate, int64_t> bytes;
  std::vector<std::vector<std::string>> rows{{"HOST", "KIND", "AGE", "SIZE", "FATE", "PLACE", ""}};
  for (const Leftover& each : found.items) {
    bytes[each.fate] += each.bytes;
    rows.push_back({each.host.str(), std::string(name_of(each.kind)), each.age_ms ? rough(*each.age_ms) : "?",
                    format_bytes(each.bytes),
                    each.fate == LeftoverFate::recent ? "" : std::string(name_of(each.fate)), each.place,
                    each.reason});
  }
  std::string summary = "Nothing was deleted; --older-than DURATION --yes does that.";
  if (request.older_than)
    summary = text("{} is due; --yes deletes it.", format_bytes(bytes[LeftoverFate::due]));
  if (request.remove) summary = text("Deleted {}.", format_bytes(bytes[LeftoverFate::removed]));
  const Exit printed =
      shell.print(encode(found), found.items.empty() ? "Nothing is parked or left." : table(rows) + summary);
  return bytes.contains(LeftoverFate::failed) ? Exit::error : printed;
}

}  // namespace

void add_replicate_command(const Menu& instance) {
  instance
      .command("replicate", "Keep a standby copy in the data store; give this on the instance's box",
               replicate)
      .argument("HOST", "The instance's host name")
      .option("--every", "DURATION", "How old the copy may get while the instance is not moving, such as 10s")
      .flag("--off", "Stop, and drop the copy");
}

void add_copy_commands(const Menu& top) {
  top.command("relocate", "Recover an instance from a dead box, from its standby copy", relocate)
      .argument("HOST", "The instance")
      .required("--to", "DEST", "A box, or a region with one box")
      .flag("--allow-upgrade", "Let the target run another build than the dead box, and record that")
      .flag("--yes", "Vouch that the box is off, and accept the loss of what the copy lacks");
  top.command("export", "Write a standby or staged copy out as plain files", export_files)
      .argument("HOST", "The instance")
      .argument("DIR", "A new folder")
      .flag("--ltx", "Write each database as a snapshot that `litestream restore` reads")
      .flag("--staged", "Take the staged copy, even if there is a standby copy")
      .option("--env-file", "FILE", "Write the instance's env file here")
      .option("--store", "URL", "With --key, in place of a config")
      .option("--key", "FILE", "The deployment's key");
  top.command("prune", "List what is parked on this box or left in its stores, and delete it if told to",
              prune)
      .optional_argument("HOST", "Only this instance's")
      .option("--older-than", "DURATION", "What is at least this old is due, such as 30d")
      .flag("--yes", "Delete what is due");
}

}  // namespace rehome
