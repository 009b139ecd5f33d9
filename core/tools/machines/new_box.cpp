#include "core/tools/machines/new_box.h"

#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include "core/agent/deployment.h"
#include "core/host/wiring.h"
#include "core/protocol/records.h"
#include "core/tools/machines/installation.h"
#include "core/tools/machines/service_setup.h"
#include "core/tools/machines/store_access.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// How the new box reaches the store.
struct StoreRoute {
  std::string url;
  bool has_own_key = false;
};

// Whether the machine has this very store at `directory`, as over a shared file system.
Result<bool> sees_store(Task& task, const Machine& machine, const Path& directory) {
  const std::optional<StoredBytes> own = TRY(get_bytes(task, keys::control(keys::deployment)));
  return own && TRY(machine.read(directory / keys::deployment)) == own->bytes;
}

Refusable<StoreRoute> plan_store(Task& task, const Machine& machine, const NewBox& wanted, NewBoxPlan& plan) {
  const std::string& store = task.wiring().config().box.store;
  constexpr std::string_view file_scheme = "file://";
  const bool is_here = store.starts_with(file_scheme);
  if (!is_here && !store.starts_with(ssh_scheme)) {
    plan.changes.notes.push_back(
        text("{} needs credentials of its own for the store; none are copied", machine.name()));
    return StoreRoute{store};
  }
  SshStoreUrl url = is_here
                        ? SshStoreUrl{wanted.way_back.value_or(SshLogin{"root", machine.caller_address()}),
                                      store.substr(file_scheme.size())}
                        : TRY(locally(SshStoreUrl::parse(store)));
  if (TRY(sees_store(task, machine, url.path))) return StoreRoute{text("{}{}", file_scheme, url.path)};
  if (is_here && ::geteuid() != 0)
    return refuse(RefusalCode::failed, "giving another machine access to this one's store takes root");
  if (!is_here) plan.store_machine = TRY(locally(Machine::connect(url.login)));
  const Machine& server = is_here ? plan.here : *plan.store_machine;
  url.login.user = server.account();
  const Path program = is_here ? own_program() : TRY(locally(plan_installation(server, plan.changes)));
  const StoreAccess access{machine, plan.box, server, program, url.path};
  TRY(locally(plan_store_access(access, plan.changes)));
  TRY(locally(plan_known_host(access, url.login, plan.changes)));
  return StoreRoute{url.str(), true};
}

// Returns the parts of this box's config that any box can use: the apps, their runtimes, and the limits of
// moves.
Result<std::string> shared_config(const Config& config, const StoreRoute& store) {
  try {
    const YAML::Node own = YAML::Load(TRY(read_file(config.file)));
    YAML::Node shared = YAML::Load(store.has_own_key ? "plugins:\n" + store_ssh_entry(true) : "{}");
    shared.SetStyle(YAML::EmitterStyle::Block);
    for (const auto& [name, app] : config.apps) {
      if (!app.runtime.empty() && config.plugins.at(app.runtime).origin.file == config.file)
        shared["plugins"][app.runtime] = own["plugins"][app.runtime];
    }
    for (const char* key : {"apps", "moves"}) {
      if (own[key] && own[key].size() > 0) shared[key] = own[key];
    }
    return shared.size() == 0 ? "" : YAML::Dump(shared) + "\n";
  } catch (const YAML::Exception& error) {
    return caused_by(failure(Code::invalid, "{} cannot be copied", config.file), error.what());
  }
}

// Returns whether anything is to change.
Refusable<bool> plan_services(Task& task, const Machine& machine, NewBoxPlan& plan) {
  const Config& config = task.wiring().config();
  bool has_changes = false;
  for (const std::string& name : TRY(locally(list_directory(drop_in_folder(config.file))))) {
    const Path there = drop_in_folder(layout::config) / name;
    if (!name.ends_with(".yaml") || TRY(locally(machine.read(there)))) continue;
    const std::string content = TRY(locally(read_file(drop_in_folder(config.file) / name)));
    has_changes = TRY(locally(plan.changes.add_file(machine, there, content, 0600, "as this box has it")));
  }
  const std::vector<Record> records = TRY(read_instances(task));
  for (const ServiceDeclaration& service : services_in(config)) {
    if (std::ranges::count(records, service.app, &Record::app) != 1 ||
        service.unit.find('{') != std::string::npos)
      continue;
    const HostName& host = std::ranges::find(records, service.app, &Record::app)->host;
    TRY(locally(
        plan_guard(machine, {plan.program, layout::config, layout::data_dir}, service, host, plan.changes)));
  }
  return has_changes;
}

// A machine that is a box already keeps its name.
Refusable<BoxName> name_for(Task& task, const Machine& machine, const NewBox& wanted, Changes& changes) {
  const std::optional<std::string> stored =
      TRY(locally(machine.read(Disk(layout::data_dir).identity_file())));
  if (stored) return TRY(locally(from_document<DiskIdentity>(*stored, "its disk.json"))).box;
  const BoxName name = wanted.name ? *wanted.name : TRY(locally(box_name_of(machine)));
  if (name == task.wiring().config().box.name || TRY(read_fleet_entry(task, name)))
    changes.blockers.push_back(
        text("there is a box {} already; give the new one another name with --name", name));
  return name;
}

}  // namespace

Refusable<std::unique_ptr<NewBoxPlan>> plan_new_box(Task& task, const Machine& machine,
                                                    const NewBox& wanted) {
  const Config& config = task.wiring().config();
  TRY(check_key_fits_store(task, config.box));
  auto plan = std::make_unique<NewBoxPlan>();
  Changes& changes = plan->changes;
  TRY(locally(check_platform(machine, changes)));
  plan->box = TRY(name_for(task, machine, wanted, changes));
  plan->program = TRY(locally(plan_installation(machine, changes)));
  bool restarts = !changes.empty();

  const std::string key = TRY(locally(read_file(config.box.key_file)));
  if (const std::optional<std::string> present = TRY(locally(machine.read(layout::key)));
      present && present != key)
    changes.blockers.push_back(
        text("{} has another key in {}, and so belongs to another deployment", machine.name(), layout::key));
  TRY(locally(changes.add_file(machine, layout::key, key, private_file, "a copy of the deployment's key")));
  const StoreRoute store = TRY(plan_store(task, machine, wanted, *plan));
  if (!TRY(locally(machine.read(layout::config)))) {
    const std::string content = config_head(plan->box, wanted.region.value_or(config.box.region), store.url) +
                                TRY(locally(shared_config(config, store)));
    restarts = TRY(locally(
        changes.add_file(machine, layout::config, content, 0600,
                         text("for box {}, with this box's apps and the store {}", plan->box, store.url))));
    changes.notes.emplace_back(
        "hooks, items and other plugins are not copied, since they often differ between boxes");
  }
  restarts = TRY(plan_services(task, machine, *plan)) || restarts;
  TRY(locally(plan_agent(machine, plan->program, restarts, changes)));
  return plan;
}

}  // namespace rehome
