// The commands that work over SSH or on systemd's files, other than `migrate`: `box add`, `store serve`,
// `store move`, `instance release`, and what `instance adopt --unit` adds to an adoption.
#include "core/agent/control_socket.h"
#include "core/protocol/records.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/host_selection.h"
#include "core/tools/cli/questions.h"
#include "core/tools/machines/installation.h"
#include "core/tools/machines/new_box.h"
#include "core/tools/operations/store_mover.h"
#include "core/tools/operations/store_server.h"

namespace rehome {
namespace {

struct AddedBox {
  BoxName box;
  bool ok = false;
  std::string check;  // What `rehome check` has printed there.
  REHOME_FIELDS(box, ok, check)
};

struct ReleasedInstance {
  HostName host;
  std::vector<std::string> notes;
  REHOME_FIELDS(host, notes)
};

Refusable<Exit> add_box(Cli& cli, const CommandArgs& args) {
  NewBox wanted;
  if (args.has("--name")) wanted.name = TRY(args.as<BoxName>("--name"));
  if (args.has("--region")) wanted.region = TRY(args.as<Region>("--region"));
  if (args.has("--address")) wanted.way_back = TRY(login_in(args, "--address"));
  const SshLogin login = TRY(login_in(args, "LOGIN"));
  Task& task = *TRY(cli.task());
  const std::unique_ptr<Machine> machine = TRY(locally(Machine::connect(login)));
  const std::unique_ptr<NewBoxPlan> plan = TRY(plan_new_box(task, *machine, wanted));
  if (const auto ended =
          TRY(agree_to(cli, args, text("To make {} the box {}:", login.host, plan->box), plan->changes)))
    return *ended;
  TRY(locally(plan->changes.apply(Cli::say)));
  const Finished checked = TRY(locally(machine->try_run(R"("$1" check 2>&1)", {plan->program})));
  const AddedBox added{plan->box, checked.exit_status == 0, checked.output};
  cli.print(encode(added),
            text("{}\nbox {} {}", trim(added.check), added.box,
                 added.ok ? "is ready" : "is set up, and `rehome check` there finds the problems above"));
  return added.ok ? Exit::done : Exit::error;
}

Refusable<Exit> serve_directory(Cli& /*cli*/, const CommandArgs& args) {
  TRY(locally(serve_store(args["DIRECTORY"])));
  return Exit::done;
}

Refusable<Exit> move_control_store(Cli& cli, const CommandArgs& args) {
  std::string url = args["URL"];
  constexpr std::string_view file_scheme = "file://";
  if (url.starts_with("file:///")) url.erase(0, file_scheme.size());
  if (url.find("://") == std::string::npos)
    url = text("{}{}", file_scheme, normal_directory(std::filesystem::absolute(url)));
  const MovedStore moved = TRY(move_store(*TRY(cli.task()), url, Cli::say));
  if (!moved.late.empty())
    Cli::say(text(
        "Not yet heard from in the new store: {}. Keep the old one until they are, or change their `store`.",
        join(moved.late)));
  cli.print(
      encode(moved),
      text(
          "moved {} objects, {} in all. The agents use the new store. Set `store` to it in every config when "
          "you like, and now on a machine without an agent; restart any console.",
          moved.objects, format_bytes(moved.bytes)));
  return moved.late.empty() ? Exit::done : Exit::error;
}

Refusable<Exit> release(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  const ReleasedInstance released{host, TRY(release_instance(*TRY(cli.task()), host))};
  for (const std::string& note : released.notes) Cli::say("note: " + note);
  return cli.print(encode(released),
                   text("{} is no longer rehome's. Its service runs on, with its data where it is.", host));
}

Refusable<void> reload_any_agent(const Config& config) {
  const Result<AgentAnswer> answer = ask_agent(Disk(config.box.data_dir), AgentRequest::reload, 5min);
  if (failed_with(answer, Code::not_found) || TRY(locally(answer)).problems.empty()) return {};
  return refuse(RefusalCode::invalid_config, "{}", join(answer->problems, "\n"));
}

}  // namespace

Refusable<Record> adopt_unit(Cli& cli, const CommandArgs& args, NewInstance wanted) {
  const Config before = TRY(cli.load());
  const ExaminedService service = TRY(examine_service(TRY(service_choices(args, args["--unit"]))));
  const ServiceDeclaration& declaration = service.declaration;
  const Path file = declaration_file(before.file, declaration.app);
  const std::vector<ServiceDeclaration> declared = services_in(before);
  const auto same = std::ranges::find(declared, declaration.app, &ServiceDeclaration::app);
  const bool is_new = !before.apps.contains(declaration.app.str());
  if (!is_new && (same == declared.end() || same->unit != declaration.unit))
    return refuse(RefusalCode::already_exists, "the config has another app {}; name this one with --app",
                  declaration.app);

  const Machine here;
  const BoxPaths paths{own_program(), before.file, before.box.data_dir};
  Changes declaring;
  Changes guarding;
  if (is_new) TRY(locally(plan_declaration(here, paths, declaration, declaring)));
  TRY(locally(plan_guard(here, paths, is_new ? declaration : *same, wanted.host, guarding)));
  const auto quietly = [](const std::string&) {};
  TRY(locally(declaring.apply(quietly)));
  wanted.app = declaration.app;
  wanted.port.reset();
  Refusable<Record> record = [&]() -> Refusable<Record> {
    Task& task = *TRY(cli.task());
    // An earlier run may have ended before the guard.
    const std::optional<Record> present = TRY(read_record(task, wanted.host));
    if (present && present->wish != Wish::deleted && present->app == wanted.app) return *present;
    TRY(reload_any_agent(before));
    return create_instance(task, cli.config(), wanted);
  }();
  if (!record && is_new && record.error().code != RefusalCode::store_unavailable) {
    static_cast<void>(remove_durably(file));
    static_cast<void>(reload_any_agent(before));
  }
  TRY(record);
  TRY(locally(guarding.apply(quietly)));
  TRY(reload_any_agent(before));
  for (const Changes* changes : {&declaring, &guarding}) {
    for (const std::string& line : changes->list()) Cli::say(line);
  }
  for (const std::string& note : notes_about(service)) Cli::say("note: " + note);
  return record;
}

void add_box_add_command(const CommandBuilder& box) {
  box.command("add", "Make another machine a box over SSH: install rehome, copy the key, and start its agent",
              add_box)
      .argument("LOGIN", "USER@HOST or USER@HOST:PORT; root, or a user with sudo")
      .option("--name", "NAME", "The box's name; else the machine's")
      .option("--region", "NAME", "Its region; else this box's")
      .option("--address", "HOST[:PORT]", "Where it reaches this machine's SSH server, if the store is here")
      .flag("--yes", "Do not ask")
      .flag("--dry-run", "Only list what would change")
      .example("root@uk-1.example.com");
}

void add_store_commands(const CommandBuilder& store) {
  store
      .command("serve", "Serve a directory store on standard input and output; ssh:// stores run this",
               serve_directory)
      .argument("DIRECTORY", "The store; a client can reach nothing else")
      .example("/srv/rehome");
  store.command("move", "Move the store elsewhere while every app goes on running", move_control_store)
      .argument("URL", "The new store, which must be absent or empty")
      .example("ssh://root@uk-1.example.com/srv/rehome");
}

void add_release_command(const CommandBuilder& instance) {
  add_host_command(instance, "release",
                   "Undo an adoption, and leave the service running; give this on its box", release,
                   {.deed = "release", .hides_info_log = true});
}

}  // namespace rehome
