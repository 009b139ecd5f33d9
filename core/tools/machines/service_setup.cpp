#include "core/tools/machines/service_setup.h"

#include "core/agent/control_socket.h"
#include "core/agent/identity.h"
#include "core/agent/placement.h"
#include "core/config/setting.h"
#include "core/host/wiring.h"
#include "core/protocol/records.h"
#include "core/tools/machines/installation.h"
#include "core/tools/operations/store_server.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome {
namespace {

constexpr std::string_view generated_mark = "# Written by rehome. `rehome instance release` removes it.\n";

Refusable<DiscoveredService> discover(const std::string& unit, const Path& dir) {
  Wiring wiring(config_of_one_plugin("runtime-systemd", {&hooks::service_discover}));
  return locally(Task(wiring).call(hooks::service_discover, {unit, dir}));
}

Refusable<int64_t> port_of(const DiscoveredService& found, const ServiceChoices& choices) {
  std::set<int64_t> ports;
  for (const ServiceListener& each : found.listeners) ports.insert(each.port);
  if (choices.port) return *choices.port;
  if (found.running && ports.size() <= 1) return ports.empty() ? 0 : *ports.begin();
  std::vector<std::string> shown;
  std::ranges::transform(ports, std::back_inserter(shown), [](int64_t port) { return std::to_string(port); });
  const std::string question =
      found.running ? text("{} listens on the ports {}. Which do its clients use?", choices.unit, join(shown))
                    : text("{} does not run. On which port does it listen?", choices.unit);
  const std::optional<int64_t> port = config::whole_number(TRY(choices.ask(question, "--port")));
  if (port > 0 && port <= UINT16_MAX) return *port;
  return refuse(RefusalCode::invalid_request, "a port is a number from 1 to 65535");
}

// systemd would need these paths quoted in two different ways.
Status check_fit_for_unit(const BoxPaths& paths) {
  for (const Path& path : {paths.program, paths.config, paths.data_dir}) {
    if (!is_alphanumeric(path.native(), "/.-_+"))
      return failure(Code::invalid,
                     "the guard cannot name {}; use a path of letters, digits, '.', '-' and '_'", path);
  }
  return {};
}

// Whether a drop-in has nothing but the lines that docs/apps.md gives for the guard.
bool has_only_guard_lines(std::string_view content) {
  return std::ranges::all_of(split(content, '\n'), [](std::string_view line) {
    line = trim(line);
    return line.empty() || line.starts_with('#') || line.starts_with('[') || line.ends_with("/launch.env") ||
           (line.starts_with("ExecCondition=") && line.find(" guard ") != std::string_view::npos);
  });
}

// Returns the drop-ins that tie units to the instance.
Refusable<std::vector<Path>> guard_files_of(const HostName& host) {
  std::vector<Path> files;
  for (const std::string& folder : TRY(locally(list_directory(layout::units)))) {
    const bool holds_drop_ins = folder.ends_with(".d");
    std::vector<std::string> names =
        holds_drop_ins ? list_directory(layout::units / folder).value_or(std::vector<std::string>())
                       : std::vector<std::string>{""};
    for (const std::string& name : names) {
      const Path file = holds_drop_ins ? layout::units / folder / name : layout::units / folder;
      const std::string content = replace_all(read_file(file).value_or(""), "\r", "") + "\n";
      if (content.find(text(" guard {}\n", host)) == std::string::npos &&
          content.find(text("/run/{}/launch.env", host)) == std::string::npos)
        continue;
      if (!holds_drop_ins || !has_only_guard_lines(content))
        return refuse(RefusalCode::failed,
                      "{} has the guard among lines of your own; take it out there first", file);
      files.push_back(file);
    }
  }
  return files;
}

// Removes the guard. Variables that rehome has been giving the service stay with it, in a file of their own.
Refusable<void> remove_guard(const Instance& instance, std::vector<std::string>& notes) {
  const std::vector<Path> files = TRY(guard_files_of(instance.host));
  const bool has_variables =
      !instance.app.env.empty() || !instance.app.box_env.empty() ||
      !trim(read_file(instance.env_file).value_or("") + read_file(instance.config_file).value_or("")).empty();
  const Path kept = Path("/etc/default") / text("{}.env", instance.host);
  for (const Path& file : files) {
    if (has_variables && read_file(file).value_or("").find("EnvironmentFile=") != std::string::npos) {
      TRY(locally(write_durably(kept, TRY(locally(read_file(instance.run_dir / "launch.env"))))));
      TRY(locally(write_durably(file.parent_path() / "variables.conf",
                                text("[Service]\nEnvironmentFile={}\n", kept), 0644)));
      notes.push_back(
          text("{} now takes the variables that rehome gave it from {}", file.parent_path().stem(), kept));
    }
    TRY(locally(remove_durably(file)));
    std::error_code is_not_empty;
    std::filesystem::remove(file.parent_path(), is_not_empty);
  }
  if (!files.empty()) TRY(locally(Machine().run("systemctl daemon-reload")));
  return {};
}

Refusable<void> remove_declaration(Task& task, const AppName& app) {
  const Config& config = task.wiring().config();
  const Path file = declaration_file(config.file, app);
  const std::vector<Row> rows = TRY(locally(task.call(hooks::registry_rows, {}))).rows;
  if (!read_file(file).value_or("").starts_with(generated_mark) ||
      std::ranges::count(rows, app, &Row::app) > 0)
    return {};
  TRY(locally(remove_durably(file)));
  // An agent that does not run reads the config when it starts.
  static_cast<void>(ask_agent(Disk(config.box.data_dir), AgentRequest::reload, 1min));
  return {};
}

}  // namespace

std::vector<std::string> ServiceDeclaration::units() const {
  std::vector<std::string> all = triggers;
  all.insert(all.end(), companions.begin(), companions.end());
  all.push_back(unit);
  return all;
}

Refusable<ExaminedService> examine_service(const ServiceChoices& choices) {
  const std::string unit =
      choices.unit.find('.') == std::string::npos ? choices.unit + ".service" : choices.unit;
  DiscoveredService found = TRY(discover(unit, choices.dir));
  if (found.dir.empty()) {
    const std::string seen =
        found.databases.empty() ? "has no database open" : text("uses {}", join(found.databases));
    const Path dir = TRY(choices.ask(
        text("{} {}. Which directory holds all of its data, and nothing else?", unit, seen), "--dir"));
    found = TRY(discover(unit, normal_directory(std::filesystem::absolute(dir))));
  }
  if (std::error_code error; !std::filesystem::is_directory(found.dir, error))
    return refuse(RefusalCode::invalid_request, "{} is not a directory; name the service's data with --dir",
                  found.dir);
  const Result<AppName> named = AppName::parse(ascii_lower(replace_all(Path(unit).stem(), "@", "-")));
  if (!choices.app && !named) return refuse(RefusalCode::invalid_request, "{}", named.error().reason);
  const ServiceDeclaration declaration{
      choices.app ? *choices.app : *named, unit,           found.triggers, found.companions, found.dir,
      TRY(port_of(found, choices)),        choices.outside};
  std::erase_if(found.listeners, [&](const ServiceListener& each) { return each.port != declaration.port; });
  if (!found.listeners.empty() && std::ranges::none_of(found.listeners, &ServiceListener::takes_loopback)) {
    return refuse(RefusalCode::not_movable,
                  "{} listens only on {}; have it listen on 127.0.0.1 or on all addresses, where rehome "
                  "checks its health",
                  unit, found.listeners.front().address);
  }
  return ExaminedService{std::move(found), declaration};
}

std::vector<std::string> notes_about(const ExaminedService& service) {
  std::vector<std::string> notes;
  notes.reserve(service.found.others.size());
  for (const std::string& other : service.found.others)
    notes.push_back(text("{} may use {}, which a move takes away; set that up on the new machine yourself",
                         other, service.declaration.dir));
  return notes;
}

Path declaration_file(const Path& config, const AppName& app) {
  return drop_in_folder(config) / text("{}.yaml", app);
}

Result<bool> plan_declaration(const Machine& machine, const BoxPaths& paths,
                              const ServiceDeclaration& service, Changes& changes) {
  const Path file = declaration_file(paths.config, service.app);
  // The operator may have added to it.
  if (TRY(machine.read(file))) return false;
  std::string content = text(
      "{0}plugins:\n  systemd-{1}:\n    library: runtime-systemd\n    config:\n      unit: {2}\n"
      "      triggers: {3}\n      companions: {4}\napps:\n  {5}:\n    runtime: systemd-{1}\n    dir: {6}\n",
      generated_mark, service.app, yaml_word(service.unit), to_json(encode(service.triggers)),
      to_json(encode(service.companions)), yaml_word(service.app.str()), yaml_word(service.dir));
  if (service.port != 0) content += text("    port: {}\n", service.port);
  if (!service.outside.empty()) content += text("    outside: {}\n", to_json(encode(service.outside)));
  return changes.add_file(machine, file, content, 0644, text("which declares {}", service.unit));
}

Result<bool> plan_guard(const Machine& machine, const BoxPaths& paths, const ServiceDeclaration& service,
                        const HostName& host, Changes& changes) {
  TRY(check_fit_for_unit(paths));
  // The runtime writes this file when the box may run the instance, and removes it at the fence.
  const Path variables = Disk(paths.data_dir).locate(host, {}).run_dir / "launch.env";
  bool has_changes = false;
  for (const std::string& unit : service.units()) {
    const std::string lines = unit.ends_with(".service")
                                  ? text(
                                        "[Service]\nExecCondition=+/usr/bin/env -i HOME=/root {} --config {} "
                                        "guard {}\nEnvironmentFile=-{}\n",
                                        paths.program, paths.config, host, variables)
                                  : text("[Unit]\nConditionPathExists={}\n", variables);
    const Path file = layout::units / (unit + ".d") / own_drop_in;
    has_changes = TRY(changes.add_file(machine, file, std::string(generated_mark) + lines, 0644,
                                       "so that it starts only where the data is")) ||
                  has_changes;
  }
  // An earlier run may have ended between the files and this.
  changes.add_script(machine, "", "systemctl daemon-reload");
  return has_changes;
}

std::vector<ServiceDeclaration> services_in(const Config& config) {
  std::vector<ServiceDeclaration> services;
  for (const auto& [name, app] : config.apps) {
    if (app.runtime.empty() || config.plugins.at(app.runtime).library.stem() != "runtime-systemd") continue;
    const Value& given = config.plugins.at(app.runtime).config;
    const auto names = [&](const char* key) {
      return decode<std::vector<std::string>>(given[key]).value_or(std::vector<std::string>());
    };
    const std::string unit =
        given["unit"].is_null() ? name + ".service" : replace_all(given["unit"].as_string(), "{app}", name);
    services.push_back({app.name, unit, names("triggers"), names("companions"), app.dir, app.ports.first});
  }
  return services;
}

Refusable<std::vector<std::string>> release_instance(Task& task, const HostName& host) {
  const Config& config = task.wiring().config();
  const FileLock lock = TRY(locally(Disk(config.box.data_dir).lock_host(host)));
  const auto check = [&](const Record& record) -> Refusable<void> {
    if (record.holder != config.box.name)
      return refuse(RefusalCode::wrong_box, "{} is on box {}; run this there", host, record.holder);
    if (record.move || record.staging)
      return refuse(RefusalCode::move_in_flight, "{} is moving or staged; finish or abort that first", host);
    return {};
  };
  const Record record = TRY(read_instance(task, host));
  TRY(check(record));
  std::optional<Row> row = TRY(locally(task.call(hooks::registry_row, {host}))).row;
  const Instance instance = locate_instance(config, host, record.app, row);
  if (!row || instance.app.runtime.empty() || instance.app.dir.empty()) {
    return refuse(
        RefusalCode::invalid_request,
        "{} is not a service with a `dir` of its own, so nothing would run it; see `rehome instance delete`",
        host);
  }

  // Under this hold, retiring the instance leaves the app and its directory alone, also if the agent has to
  // finish that.
  std::vector<std::string> notes;
  TRY(remove_guard(instance, notes));
  TRY(locally(task.call(hooks::registry_hold, {host, adoption_hold})));
  row->hold = adoption_hold;
  const Refusable<Record> ended = change_record(
      task, host, [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
        if (present && present->wish == Wish::deleted) return std::nullopt;
        Record next = TRY(existing(present, host));
        TRY(check(next));
        next.wish = Wish::deleted;
        return next;
      });
  if (!ended && ended.error().code != RefusalCode::store_unavailable)
    TRY(locally(task.call(hooks::registry_release_hold, {host, adoption_hold})));
  TRY(ended);
  if (row->next_due) notes.emplace_back("its timers from `rehome timer add` no longer fire");
  TRY(locally(retire_instance(task, config, TRY(locally(claim_disk(config))), *row)));
  TRY(remove_declaration(task, record.app));
  return notes;
}

}  // namespace rehome
