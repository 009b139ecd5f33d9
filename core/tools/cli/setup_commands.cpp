// The commands that set up and test a box: `init`, `keygen`, `store create` and `check`.
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/agent/app_checks.h"
#include "core/agent/current_wiring.h"
#include "core/agent/deployment.h"
#include "core/agent/identity.h"
#include "core/agent/notices.h"
#include "core/host/arming.h"
#include "core/protocol/store_proof.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/move_text.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

constexpr const char* config_template =
    R"(# rehome's config for this box. `rehome check` tries it. Relative paths are relative to this file.
box: {box}
region: {region}
data_dir: {data_dir}
key_file: key.txt  # The same on every box. Without it, nothing in the store can be read.
store: {store}  # Every box must reach the same store: a directory on a shared file system, or s3://.

apps:
  # shop:
  #   command: [/usr/bin/shop, --listen, "127.0.0.1:{port}"]  # Runs in the instance's directory.
  #   port: 8081  # Or a range, such as 20000-20999, for many instances.
  #   user: shop  # An unprivileged account: `useradd --system shop`. As root, it could read the key.
  #   health: {http: /healthz}
)";

struct KeyFile {
  Path key_file;
  std::string recipient;
  std::optional<Path> config;
  REHOME_FIELDS(key_file, recipient, config)
};

struct CreatedStores {
  std::vector<std::string> created;
  REHOME_FIELDS(created)
};

struct CheckReport {
  bool ok = false;
  std::map<std::string, RoleState> roles;
  Problems problems;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::vector<Stub> stubs;
  REHOME_FIELDS(ok, roles, problems, notes, warnings, stubs)
};

Refusable<void> write_new(const Path& file, std::string_view content, mode_t mode) {
  if (TRY(locally(is_present(file)))) {
    return refuse(RefusalCode::already_exists, "{} exists already, and rehome will not overwrite it", file);
  }
  TRY(locally(make_directories(std::filesystem::absolute(file).parent_path(), 0755)));
  return locally(write_durably(file, content, mode));
}

Refusable<Exit> keygen(Cli& cli, const CommandArgs& args) {
  const Key key = Key::generate();
  TRY(write_new(args["FILE"], key.file_text(), private_file));
  return cli.print(encode(KeyFile{args["FILE"], key.recipient()}),
                   text("wrote {}; give every box a copy, and keep one safe", args["FILE"]));
}

BoxName name_of_this_machine() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return BoxName::parse(split(name.data(), '.').front()).value_or(BoxName::parse("box-1").value());
}

Refusable<Key> key_for_new_box(const Path& file, const CommandArgs& args) {
  const std::optional<Key> given =
      args.has("--key") ? std::optional(TRY(locally(Key::load(args["--key"])))) : std::nullopt;
  if (!TRY(locally(is_present(file)))) {
    const Key key = given.value_or(Key::generate());
    TRY(write_new(file, key.file_text(), private_file));
    return key;
  }
  const Key present = TRY(locally(Key::load(file)));
  if (!given || given->recipient() == present.recipient()) return present;
  return refuse(RefusalCode::already_exists, "{} holds another key, and rehome will not overwrite it", file);
}

Refusable<CreatedStores> create_missing_stores(Cli& cli) {
  Task& task = *TRY(cli.task());
  return CreatedStores{TRY(locally(create_stores(task, cli.config(), LostStores::refuse)))};
}

std::string created_stores_text(const CreatedStores& stores) {
  if (stores.created.empty()) return "the store exists already, and has this box's key\n";
  std::string lines;
  for (const std::string& name : stores.created) lines += text("created a new, empty {}\n", name);
  return lines;
}

Refusable<Exit> create_store(Cli& cli, const CommandArgs& /*args*/) {
  const CreatedStores stores = TRY(create_missing_stores(cli));
  return cli.print(encode(stores), created_stores_text(stores));
}

// A new key begins a new deployment, so this creates its directory store too. Returns the lines to print.
std::string begin_deployment(Cli& cli, bool has_chosen_directory) {
  if (!has_chosen_directory) return "Once `store` is right, run `rehome store create`.\n";
  const Refusable<CreatedStores> stores = create_missing_stores(cli);
  if (stores) return created_stores_text(*stores);
  Cli::say(text("warning: no store was created: {}", stores.error().error));
  return "";
}

Refusable<Exit> init(Cli& cli, const CommandArgs& args) {
  const Path file = std::filesystem::absolute(cli.config_file()).lexically_normal();
  if (TRY(locally(is_present(file))))
    return refuse(RefusalCode::already_exists, "{} exists already; edit it", file);
  const bool is_system = is_within(file, "/etc");
  const BoxName box = args.has("--box") ? TRY(args.as<BoxName>("--box")) : name_of_this_machine();
  const std::string region = args.has("--region") ? TRY(args.as<Region>("--region")).str() : "home";
  std::string store = is_system ? "file:///srv/rehome" : text("file://{}", file.parent_path() / "store");
  if (args.has("--store")) store = args["--store"];
  if (store.find(':') == std::string::npos)
    store = text("file://{}", std::filesystem::absolute(store).lexically_normal());

  std::string content = replace_all(config_template, "{box}", box.str());
  content = replace_all(replace_all(content, "{region}", region), "{data_dir}",
                        is_system ? "/var/lib/rehome" : "data");
  content = replace_all(content, "{store}", to_json(Value::string(store)));
  const Path key_file = file.parent_path() / "key.txt";
  const bool has_new_key = !args.has("--key") && !TRY(locally(is_present(key_file)));
  const Key key = TRY(key_for_new_box(key_file, args));
  TRY(write_new(file, content, 0644));
  const bool has_chosen_directory = store.starts_with("file://") && (args.has("--store") || !is_system);
  const std::string about_store = has_new_key ? begin_deployment(cli, has_chosen_directory) : "";
  return cli.print(
      encode(KeyFile{key_file, key.recipient(), file}),
      text("wrote {} and {}\n{}Next: add an app to the config, then run `rehome check` and `rehome agent`.",
           file, key_file, about_store));
}

// Tests the directory store with each box for which no test has passed yet. If there is no such box, it
// repeats one test, since the store may have been remounted.
Status check_store_with_other_boxes(Task& task, const BoxInfo& box, CheckReport& report) {
  const std::optional<DiskIdentity> identity = TRY(read_disk_identity(box));
  const std::optional<DiskId> disk = identity ? std::optional(identity->id) : std::nullopt;
  std::vector<FleetEntry> partners = TRY(partners_for_proof(task, box));
  std::ranges::sort(partners, std::greater(), &FleetEntry::at);
  std::vector<FleetEntry> due;
  for (const FleetEntry& other : disk ? partners : std::vector<FleetEntry>()) {
    const std::optional<StoreProof> known = TRY(read_store_proof(task, box.name, *disk, other));
    if (!known || !known->flaw.empty()) due.push_back(other);
  }
  const bool is_repeat = disk && due.empty();
  if (due.empty() && !partners.empty()) due.push_back(partners.front());
  for (const FleetEntry& other : due) {
    const Result<StoreProof> proof = lead_store_proof(task, box.name, disk, other);
    if (proof && !proof->flaw.empty()) report.problems.push_back(describe_flaw(*proof, box.name, other.box));
    if (proof) continue;
    (is_repeat ? report.warnings : report.problems)
        .push_back(
            text("the store's locks and reads could not be tried with box {}: {}; check that its agent "
                 "runs, and that neither box caches the store's names or attributes",
                 other.box, proof.error()));
  }
  return {};
}

Status check_place_in_fleet(Task& task, const BoxInfo& box, CheckReport& report) {
  TRY(check_membership(task, box));
  if (const std::optional<DiskIdentity> identity = TRY(read_disk_identity(box)))
    TRY(check_is_no_clone(task, task.wiring().config(), identity->id, [] {}));
  TRY(check_fleet_has_one_key(task, box));
  return check_store_with_other_boxes(task, box, report);
}

void check_stores(Task& task, const BoxInfo& box, CheckReport& report) {
  for (const StoreUse& store : stores_of(box)) {
    const Result<StoreFindings> findings =
        try_plain_calls(task, store.url, random_hex(8)).and_then([&] { return probe_store(task, store); });
    if (!findings) {
      report.problems.push_back(text("the {} cannot be used: {}", store.name, findings.error()));
      continue;
    }
    report.notes.insert(report.notes.end(), findings->notes.begin(), findings->notes.end());
    if (!store.url.empty()) continue;
    if (findings->write_interval > 0ms) {
      report.notes.push_back(
          text("the store takes one write to a key in {}, which a live move's pause lasts at least",
               format_duration(findings->write_interval)));
    }
    if (const Status fits = check_place_in_fleet(task, box, report); !fits)
      report.problems.push_back(fits.error().str());
  }
}

// The agent may be root even if the user who runs `check` is not. The owner of data_dir shows that.
void warn_of_apps_run_as_root(const Config& config, std::vector<std::string>& warnings) {
  const std::optional<struct stat> data_dir =
      inspect(resolve_last_symlink(config.box.data_dir)).value_or(std::nullopt);
  if ((data_dir ? data_dir->st_uid : ::geteuid()) != 0) return;
  for (const auto& [name, app] : config.apps) {
    if (!app.user.empty() || !app.runtime.empty()) continue;
    warnings.push_back(
        text("app {} has no `user`, so it would run as root and could read the key and every instance's "
             "data; give it an unprivileged `user`, or write `user: root` if you mean that",
             name));
  }
}

void warn_of_waiting_notices(Task& task, std::vector<std::string>& warnings) {
  const Path outbox = Disk(task.wiring().config().box.data_dir).notice_outbox();
  for (const auto& [file, notice] : read_notices(task, outbox).value_or(std::map<Path, Notice>())) {
    warnings.push_back(text("{} of {} has waited since {} for a provider to answer ok; see the agent's log",
                            notice.hook, notice.moment.host, notice.at));
  }
}

Refusable<Exit> check_box(Cli& cli, const CommandArgs& /*args*/) {
  const Refusable<Task*> loaded = cli.task();
  if (!loaded && loaded.error().code == RefusalCode::invalid_config && cli.wants_json()) {
    CheckReport broken;
    for (const std::string_view line : split(loaded.error().error, '\n')) broken.problems.emplace_back(line);
    cli.print(encode(broken), "");
    Cli::say(loaded.error().error);
    return Exit::usage;
  }
  Task& task = *TRY(loaded);
  CheckReport report{.roles = arming_of_roles(task.wiring())};
  report.problems = problems_of(task.wiring());
  const Exit when_not_ok = report.problems.empty() ? Exit::error : Exit::usage;
  check_stores(task, cli.config().box, report);
  check_runtimes(task, report.problems, report.warnings);
  warn_of_apps_run_as_root(cli.config(), report.warnings);
  warn_of_waiting_notices(task, report.warnings);
  if (const auto stale = warning_of_stale_agent(cli.config())) report.warnings.push_back(*stale);
  for (const FleetStub& wired : stubs_of(task.wiring())) report.stubs.push_back(wired.stub);
  report.ok = report.problems.empty();

  TableRows rows{{"ROLE", "STATE"}};
  for (const HookInfo* role : hooks::all_roles) {
    const RoleState& state = report.roles.at(role->name);
    const std::string unarmed = task.is_wired(*role) ? text("lacks {}", join(state.missing)) : "off";
    rows.push_back({role->name, state.armed ? "armed" : unarmed});
  }
  std::string notes = describe(report.stubs);
  for (const std::string& note : report.notes) notes += text("note: {}\n", note);
  for (const std::string& warning : report.warnings) notes += text("warning: {}\n", warning);
  cli.print(encode(report),
            text("{}\n{}{}", table(rows), notes,
                 report.ok ? "config, plugins, key and store are ok" : join(report.problems, "\n")));
  return report.ok ? Exit::done : when_not_ok;
}

}  // namespace

void add_setup_commands(const CommandBuilder& top) {
  top.command("init", "Write a commented config, and make a key or join with the given one", init)
      .option("--key", "FILE", "The key of the boxes to join")
      .option("--box", "NAME", "This box's name; else the machine's")
      .option("--region", "NAME", "This box's region; else home")
      .option("--store", "URL", "The store that the boxes share")
      .example("--box ie-1 --store file:///mnt/shared/rehome");
  top.command("keygen", "Make a deployment's key, an age identity", keygen)
      .argument("FILE", "Where to write it")
      .example("key.txt");
  const CommandBuilder store = top.group("store", "Where the boxes meet");
  store.command("create", "Create the store of a new deployment, or this box's new data store", create_store);
  add_store_commands(store);
  top.command("check", "Try the config, plugins, key and store, and show which roles are armed", check_box);
}

}  // namespace rehome
