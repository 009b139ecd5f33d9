#include "core/tools/machines/migration.h"

#include "core/tools/machines/installation.h"
#include "core/tools/machines/service_checks.h"
#include "core/tools/machines/service_files.h"
#include "core/tools/machines/store_access.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/document.h"

namespace rehome {
namespace {

const Path migration_file = layout::config_folder / "migration.json";
const Path migration_store = "/var/lib/rehome-store";
// The first carries the old edge's connections to the new one, and the second those that come back. They are
// two, since the new machine may keep the port of a connection that was cut for a while, and that must not
// hold up the first.
constexpr std::array<const char*, 2> tunnel_units{"rehome-tunnel-out.service", "rehome-tunnel-back.service"};

Result<std::optional<Migration>> migration_on(const Machine& machine) {
  const std::optional<std::string> stored = TRY(machine.read(migration_file));
  if (!stored) return std::nullopt;
  return TRY(from_document<Migration>(*stored, migration_file.native()));
}

Result<bool> is_in_migration(const Machine* machine, const Migration& migration) {
  return machine != nullptr && TRY(migration_on(*machine)).value_or(Migration()).id == migration.id;
}

Status save_migration(const Machine& machine, Migration migration, bool is_on_old) {
  migration.is_on_old = is_on_old;
  return machine.write(migration_file, to_document(migration), private_file);
}

// Returns a port below those that the kernel hands out, which no socket of either machine has.
Result<int64_t> free_port(const Machine& here, const Machine& there, int64_t first) {
  constexpr const char* tables = "cat /proc/net/tcp /proc/net/tcp6 2>/dev/null || true";
  const std::string sockets = TRY(here.run(tables)) + TRY(there.run(tables));
  while (sockets.find(text(":{:04X} ", first)) != std::string::npos) ++first;
  return first;
}

std::string config_of(const Migration& migration, bool is_old) {
  const Migration::End& end = is_old ? migration.old_end : migration.new_end;
  const std::string store =
      is_old ? SshStoreUrl{SshLogin::parse(migration.login).value_or(SshLogin()), migration_store}.str()
             : text("file://{}", migration_store);
  std::string plugins = is_old ? store_ssh_entry(false) : "";
  std::string hooks;
  if (migration.service.port != 0) {
    plugins += text(
        "  edge:\n    library: edge\n    config:\n      peer_listen: \"127.0.0.1:{}\"\n      stand_in: "
        "[{}]\n",
        end.edge_port, yaml_word(migration.service.app.str()));
    hooks = "hooks:\n  route: edge\n";
  }
  return config_head(end.box, Region::parse("home").value(), store) +
         (plugins.empty() ? "" : "plugins:\n" + plugins) + hooks;
}

std::string tunnel_unit(const Migration& migration, const char* direction, int64_t port) {
  return text(R"([Unit]
Description=rehome's SSH tunnel to {0}
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/bin/env {1} -N -o BatchMode=yes -o ConnectTimeout=10 -o ExitOnForwardFailure=yes -o ServerAliveInterval=3 \
  -o ServerAliveCountMax=3 {2} 127.0.0.1:{3}:127.0.0.1:{3} {4}
Restart=always
RestartSec=500ms

[Install]
WantedBy=multi-user.target
)",
              migration.login, join(ssh_with_own_key(false), " "), direction, port,
              join(SshLogin::parse(migration.login).value_or(SshLogin()).arguments(), " "));
}

Status plan_tunnels(const Machine& here, const Migration& migration, Changes& changes) {
  const bool has_out = TRY(changes.add_file(
      here, layout::units / tunnel_units[0], tunnel_unit(migration, "-L", migration.new_end.edge_port), 0644,
      text("which forwards port {} over SSH after the move", migration.service.port)));
  const bool has_back = TRY(changes.add_file(here, layout::units / tunnel_units[1],
                                             tunnel_unit(migration, "-R", migration.old_end.edge_port), 0644,
                                             "which brings connections back after a rollback"));
  changes.add_script(here, has_out || has_back ? "enable and start those two" : "",
                     R"(systemctl daemon-reload; systemctl --quiet enable --now "$@")",
                     {tunnel_units.begin(), tunnel_units.end()});
  return {};
}

// Returns whether the agent has to be restarted for it.
Result<bool> plan_config(const Machine& machine, const Migration& migration, bool is_old, Changes& changes) {
  const Migration::End& end = is_old ? migration.old_end : migration.new_end;
  const bool lacks_config = !TRY(machine.read(layout::config));
  if (lacks_config)
    TRY(changes.add_file(machine, layout::config, config_of(migration, is_old), 0644,
                         text("for box {}", end.box)));
  return TRY(plan_declaration(machine, {end.program, layout::config, layout::data_dir}, migration.service,
                              changes)) ||
         lacks_config;
}

Status plan_key(const Machine& here, const Machine& there, Changes& changes) {
  const std::string key = TRY(here.read(layout::key)).value_or(Key::generate().file_text());
  if (const std::optional<std::string> other = TRY(there.read(layout::key)); other && other != key)
    changes.blockers.push_back(text("{} has another key in {}", there.name(), layout::key));
  TRY(changes.add_file(here, layout::key, key, private_file, "the key that encrypts the data on its way"));
  TRY(changes.add_file(there, layout::key, key, private_file, "a copy of that key"));
  return {};
}

// The guard comes before the units are enabled, so that no boot can start the service without its data.
Status plan_new_machine(const Machine& there, const Migration& migration, Changes& changes) {
  const Path& program = migration.new_end.program;
  const bool restarts = TRY(plan_config(there, migration, false, changes));
  if (!TRY(there.read(migration_store / "deployment.json")))
    changes.add_script(there, text("create the store {}, through which the data passes", migration_store),
                       R"("$1" store create)", {program});
  const bool is_new = TRY(plan_guard(there, {program, layout::config, layout::data_dir}, migration.service,
                                     migration.host, changes));
  std::vector<std::string> enabled = migration.service.triggers;
  enabled.push_back(migration.service.unit);
  changes.add_script(there, is_new ? text("enable {}", join(enabled)) : "",
                     R"(systemctl --quiet enable "$@")", enabled);
  return plan_agent(there, program, restarts, changes);
}

Status plan_old_machine(const Machine& here, Migration& migration, Changes& changes) {
  const Path& program = migration.old_end.program;
  const bool restarts = TRY(plan_config(here, migration, true, changes));
  // The agent has neither the operator's terminal nor their SSH agent.
  changes.add_script(here, "", R"(env -u SSH_AUTH_SOCK "$1" box list >/dev/null)", {program});
  if (migration.service.port != 0) TRY(plan_tunnels(here, migration, changes));
  TRY(plan_agent(here, program, restarts, changes));
  const bool is_adopted = TRY(here.test(R"("$1" instance show "$2")", {program, migration.host.str()}));
  changes.add_script(
      here,
      is_adopted ? ""
                 : text("take charge of {} and {}, without a restart", migration.service.unit,
                        migration.service.dir),
      R"("$1" instance show "$2" >/dev/null 2>&1 || "$1" instance adopt "$2" --app "$3" >/dev/null)",
      {program, migration.host.str(), migration.service.app.str()});
  changes.add(here, "", [&] {
    migration.was_adopted = true;
    return save_migration(here, migration, true);
  });
  TRY(plan_guard(here, {program, layout::config, layout::data_dir}, migration.service, migration.host,
                 changes));
  return {};
}

// The agents see the guard at a reload.
void plan_reloads(const Machine& here, const Machine& there, const Migration& migration, Changes& changes) {
  changes.add_script(there, "", R"("$1" reload >/dev/null 2>&1)", {migration.new_end.program});
  changes.add_script(here, "", R"("$1" reload >/dev/null 2>&1)", {migration.old_end.program});
}

void plan_release(const Machine& machine, const Migration& migration, const Migration::End& end,
                  Changes& changes) {
  changes.add_script(machine, text("leave {} running as an ordinary unit", migration.service.unit),
                     R"(if [ -e "$3" ]; then "$1" instance release "$2" >/dev/null; fi)",
                     {end.program, migration.host.str(),
                      layout::data_dir / "instances" / migration.host.str() / "marker.json"});
}

// With no store, the proof that the service is this machine's is that it runs here once the agent has ended.
void plan_release_without_store(const Machine& machine, const Migration& migration, Changes& changes) {
  std::vector<std::string> arguments = migration.service.units();
  arguments.insert(arguments.begin(), {layout::units, migration.service.unit});
  changes.add_script(machine, text("leave {} running as an ordinary unit", migration.service.unit),
                     text(R"sh(cd "$1"; service=$2; shift 2; systemctl stop rehome-agent 2>/dev/null || true
if [ -e "$service.d/{0}" ] && ! systemctl --quiet is-active "$service"; then
  systemctl start rehome-agent; echo "$service does not run here, so only the other machine can say whose it is" >&2; exit 1
fi
for unit; do rm -f "$unit.d/{0}"; rmdir "$unit.d" 2>/dev/null || true; done; systemctl daemon-reload)sh",
                          own_drop_in),
                     arguments);
}

// Whatever the records say, nothing is masked unless the box that keeps the service has its data.
Status check_final_holder(const Machine& machine, bool is_holder, const Migration& migration,
                          Changes& changes) {
  const ServiceDeclaration& service = migration.service;
  if (is_holder && !TRY(machine.has_files_in(service.dir)))
    changes.blockers.push_back(
        text("{} is to keep {}, and has no data in {}", machine.name(), service.unit, service.dir));
  const bool is_old = migration.final_holder == migration.new_end.box;
  if (!is_holder && is_old && TRY(machine.test(R"(systemctl is-active "$1")", {service.unit})))
    changes.blockers.push_back(
        text("{} still runs on {}; see `rehome migrate --status`", service.unit, machine.name()));
  return {};
}

// A unit cannot be masked while its own file is in the way. The guard goes only afterwards.
void plan_masking(const Machine& machine, const Migration& migration, Changes& changes) {
  std::vector<std::string> arguments = migration.service.units();
  arguments.insert(arguments.begin(), layout::units);
  changes.add_script(machine,
                     text("disable and mask {}, and keep a file of that name as NAME.moved",
                          join(migration.service.units())),
                     text(R"(cd "$1"; shift; for unit; do
  systemctl --quiet disable --now "$unit" 2>/dev/null || true
  if [ -f "$unit" ] && [ ! -L "$unit" ]; then mv "$unit" "$unit.moved"; fi
  ln -sfn /dev/null "$unit"; rm -f "$unit.d/{}"; rmdir "$unit.d" 2>/dev/null || true
done; systemctl daemon-reload)",
                          own_drop_in),
                     arguments);
}

void plan_removal(const Machine& machine, const Migration::End& end, Changes& changes) {
  std::vector<std::string> arguments{layout::data_dir,      layout::config_folder,
                                     migration_store,       end.is_own_program ? layout::prefix : "",
                                     layout::link,          layout::units,
                                     "rehome-agent.service"};
  arguments.insert(arguments.end(), tunnel_units.begin(), tunnel_units.end());
  changes.add_script(machine,
                     text("remove rehome's agent, keys and config{}; parked data stays",
                          end.is_own_program ? ", and rehome itself" : ""),
                     R"sh(data=$1 config=$2 store=$3 prefix=$4 link=$5 units=$6; shift 6
for unit; do systemctl --quiet disable --now "$unit" 2>/dev/null || true; rm -f "$units/$unit"; done; systemctl daemon-reload
if [ -d "$data" ]; then find "$data" -mindepth 1 -maxdepth 1 ! -name parked -exec rm -rf --one-file-system {} +; rmdir "$data" 2>/dev/null || true; fi
rm -rf --one-file-system "$store" "$config"
if [ -n "$prefix" ]; then [ "$(readlink "$link")" != "$prefix/bin/rehome" ] || rm "$link"; rm -rf "$prefix"; fi)sh",
                     arguments);
}

}  // namespace

Result<std::optional<Migration>> read_migration() { return load_document<Migration>(migration_file); }

Refusable<Migration> begin_migration(const Machine& here, const Machine& there, const SshLogin& login,
                                     const ServiceDeclaration& service) {
  for (const Machine* machine : {&here, &there}) {
    if (!TRY(locally(
            machine->test(R"(for path; do [ ! -e "$path" ]; done)",
                          {layout::config, layout::key, layout::data_dir / "disk.json", migration_store})))) {
      return refuse(RefusalCode::already_exists,
                    "{} has a deployment of rehome already; use `rehome box add`, `instance adopt --unit` "
                    "and `move run`",
                    machine->name());
    }
  }
  const char* boot = "cat /proc/sys/kernel/random/boot_id; readlink /proc/self/ns/mnt; stat -c %d:%i /";
  if (TRY(locally(here.run(boot))) == TRY(locally(there.run(boot))))
    return refuse(RefusalCode::already_there, "{} is this machine", login);
  const Result<HostName> host = HostName::parse(service.app.str());
  Migration migration{random_id("mg_"), TRY(locally(host)), service, login.str(), there.account()};
  migration.old_end.box = TRY(locally(box_name_of(here)));
  migration.new_end.box = TRY(locally(box_name_of(there)));
  if (migration.old_end.box == migration.new_end.box) {
    migration.old_end.box = BoxName::parse("old").value();
    migration.new_end.box = BoxName::parse("new").value();
  }
  constexpr int64_t first_edge_port = 17441;
  migration.old_end.edge_port = TRY(locally(free_port(here, there, first_edge_port)));
  migration.new_end.edge_port = TRY(locally(free_port(here, there, migration.old_end.edge_port + 1)));
  return migration;
}

Status plan_migration(const Machine& here, const Machine& there, Migration& migration,
                      const ExaminedService& service, bool allows_upgrade, Changes& changes) {
  for (const Machine* machine : {&here, &there}) TRY(check_platform(*machine, changes));
  const std::optional<Migration> theirs = TRY(migration_on(there));
  if (theirs && theirs->id != migration.id)
    changes.blockers.push_back(text("{} is in another migration; finish that first", there.name()));
  // The state is written first, so that a later run knows all that follows for its own.
  changes.add(here, "", [&] { return save_migration(here, migration, true); });
  changes.add(there, "", [&] { return save_migration(there, migration, false); });
  for (const auto& [machine, end] : {std::pair{&here, &migration.old_end}, {&there, &migration.new_end}}) {
    const size_t before = changes.list().size();
    end->program = TRY(plan_installation(*machine, changes));
    end->is_own_program = end->is_own_program || changes.list().size() > before;
  }
  TRY(plan_key(here, there, changes));
  TRY(plan_service_files(here, there, service, allows_upgrade, changes));
  // Later the move checks for itself, and the new machine's edge may have the port.
  if (!migration.was_adopted) {
    TRY(check_data_outside(there, service, changes));
    TRY(check_room_and_port(here, there, migration.service, changes));
  }
  TRY(plan_new_machine(there, migration, changes));
  const std::string ports = text(R"(port-forwarding,permitopen="127.0.0.1:{}",permitlisten="127.0.0.1:{}")",
                                 migration.new_end.edge_port, migration.old_end.edge_port);
  TRY(plan_store_access({here, migration.old_end.box, there, migration.new_end.program, migration_store,
                         migration.service.port != 0 ? ports : ""},
                        changes));
  TRY(plan_old_machine(here, migration, changes));
  plan_reloads(here, there, migration, changes);
  return {};
}

Result<bool> has_migration_store(const Machine* there, const Migration& migration) {
  return TRY(is_in_migration(there, migration)) &&
         TRY(there->read(migration_store / "deployment.json")).has_value();
}

Status plan_finish(const Machine& here, const Machine* there, const Migration& migration, Changes& changes) {
  const Machine* old_machine = migration.is_on_old ? &here : nullptr;
  // The other machine may have been cleared already, by an earlier run or from there.
  const bool is_there_left = TRY(is_in_migration(there, migration));
  const Machine* new_machine = migration.is_on_old ? (is_there_left ? there : nullptr) : &here;
  const auto save = [&] { return save_migration(here, migration, migration.is_on_old); };
  const bool has_store = !migration.is_on_old || TRY(has_migration_store(there, migration));
  if (has_store) changes.add(here, "", save);
  const std::array ends{std::pair{new_machine, &migration.new_end},
                        std::pair{old_machine, &migration.old_end}};
  for (const auto& [machine, end] : ends) {
    if (machine == nullptr) continue;
    TRY(check_final_holder(*machine, end->box == migration.final_holder, migration, changes));
    if (end->box != migration.final_holder) plan_masking(*machine, migration, changes);
  }
  for (const auto& [machine, end] : ends) {
    if (machine == nullptr || end->box != migration.final_holder) continue;
    if (has_store) plan_release(*machine, migration, *end, changes);
    if (!has_store) plan_release_without_store(*machine, migration, changes);
  }
  if (!has_store) changes.add(here, "", save);
  if (new_machine != nullptr) {
    changes.add(*new_machine,
                text("remove the old machine's key from the authorized_keys of {}", migration.account),
                [new_machine, &migration] {
                  return revoke_store_access(*new_machine, migration.account, migration.old_end.box);
                });
  }
  for (const auto& [machine, end] : ends) {
    if (machine != nullptr) plan_removal(*machine, *end, changes);
  }
  return {};
}

}  // namespace rehome
