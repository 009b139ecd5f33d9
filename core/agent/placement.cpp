#include "core/agent/placement.h"

#include <unistd.h>

#include "core/agent/app_checks.h"
#include "core/agent/deployment.h"
#include "core/agent/identity.h"
#include "core/protocol/fleet.h"
#include "core/protocol/records.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/instance_user.h"
#include "sdk/internal/box/launch_texts.h"
#include "sdk/internal/box/parking.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/box/stop_proof.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/lease.h"

namespace rehome {
namespace {

struct CheckedEnvFile {
  std::string content;
  EnvFile read;
};

Path copy_in_progress(const Disk& disk, const Instance& instance) {
  return disk.work_dir_for(instance.dir) / "staging" / ("new-" + instance.host.str());
}

Refusable<void> check_name_is_free(const std::optional<Record>& record) {
  if (!record || record->wish == Wish::deleted) return {};
  return refuse(RefusalCode::already_exists, "{} exists already, on box {}; choose another host name",
                record->host, record->holder);
}

// Fails if a process is using `from`. A copy of files that are being written could be torn without anyone
// noticing.
Status check_source(Context& context, Instance instance, const Path& from) {
  if (std::error_code unknown; !std::filesystem::is_directory(from, unknown)) {
    return failure(Code::invalid, "{} is not a directory", from);
  }
  if (is_within(instance.dir, from)) return failure(Code::invalid, "{} cannot be copied into itself", from);
  instance.dir = from;
  StopEvidence evidence = TRY(context.call(hooks::runtime_stop_evidence, {instance}));
  // If the app has its own runtime, the service that it knows may be the writer.
  if (!instance.app.runtime.empty() && !evidence.survivors.empty()) evidence.strays = evidence.survivors;
  if (evidence.strays.empty() && !evidence.open_files.empty()) {
    return failure(Code::conflict,
                   "a process has {} open for writing; stop it first, so that the copy is whole",
                   from / evidence.open_files.front());
  }
  if (evidence.strays.empty()) return {};
  return failure(Code::conflict, "process {} ({}) is using {}; stop it first, so that the copy is whole",
                 evidence.strays[0].pid, evidence.strays[0].name, from);
}

Status make_empty_directory(const Path& path, const App& app) {
  TRY(make_directories(path));
  const User user = TRY(find_user(app.user));
  if (::geteuid() == 0 && ::chown(path.c_str(), user.uid, user.gid) != 0) {
    return os_error(errno, "cannot set the owner of", path.native());
  }
  return {};
}

Status make_directory(Context& context, const Disk& disk, const Instance& instance,
                      const NewInstance& wanted) {
  const Path copy = copy_in_progress(disk, instance);
  TRY(remove_durably(copy));
  TRY(make_directories(copy.parent_path()));
  if (wanted.from.empty()) {
    TRY(make_empty_directory(copy, instance.app));
  } else {
    for (const Note& note :
         TRY(context.call(hooks::archive_copy, {wanted.from, copy, instance.app.user})).warnings) {
      context.log(Level::warning, text("{}: {}", wanted.from / note.path, note.reason));
    }
  }
  if (instance.app.user_per_instance) TRY(make_private(copy));
  return put_in_place(context, copy, instance.dir);
}

// Returns the instance key that was parked with `from`, if that is PLACE/parked/HOST/LABEL/DIRECTORY. The app
// may have encrypted its data with it, so a new key would not do.
Result<std::optional<std::string>> parked_key_of(const Disk& disk, const Path& from) {
  const Path label = from.parent_path();
  const Path host = label.parent_path();
  if (host.parent_path().filename() != "parked") return std::nullopt;
  const bool is_beside_data = host.parent_path().parent_path().filename() != work_dir_name;
  const Path files = is_beside_data ? label : disk.root() / "parked" / host.filename() / label.filename();
  return read_if_present(files / "instance.key");
}

// Parks whatever is at the instance's paths, and then writes its directory, env file, key and marker.
Status lay_out(Context& context, const Disk& disk, const Instance& instance, const NewInstance& wanted,
               const std::optional<CheckedEnvFile>& env, const Marker& marker) {
  const Parking parking(context, disk, instance, text("{}-found", marker.incarnation));
  if (!wanted.adopts && TRY(holds_anything(instance.dir)))
    TRY(require_stop(TRY(stop_evidence(context, instance, every_file))));
  TRY(wanted.adopts ? parking.park_files() : parking.park_all());
  TRY(make_room_for(instance));
  if (!wanted.adopts) TRY(make_directory(context, disk, instance, wanted));
  if (env && env->read.format != EnvFormat::shell)
    TRY(write_durably(instance.env_format_file, text("{}\n", env->read.format)));
  if (env) TRY(write_durably(instance.env_file, env->content));
  if (const std::optional<std::string> key = TRY(parked_key_of(disk, wanted.from)))
    TRY(write_durably(instance.key_file, *key));
  TRY(save_marker(instance, marker));
  return context.call_if_wired(hooks::runtime_fence, {instance, false});
}

Refusable<void> check_can_be_adopted(Context& context, const Instance& instance, const NewInstance& wanted) {
  const App& app = instance.app;
  if (app.dir.empty())
    return refuse(RefusalCode::invalid_request, "app {} has no `dir`; set that to where its data is",
                  app.name);
  if (std::error_code unknown;
      !std::filesystem::is_directory(instance.dir, unknown) || !TRY(locally(is_in_place(instance.dir)))) {
    return refuse(RefusalCode::invalid_request,
                  "there is no data at {}; mend the app's `dir`, or use `rehome instance create`",
                  instance.dir);
  }
  for (const Row& row : TRY(locally(context.call(hooks::registry_rows, {}))).rows) {
    if (row.dir == instance.dir)
      return refuse(RefusalCode::already_exists, "{} is {}'s already", row.dir, row.host);
  }
  const bool is_running = TRY(locally(context.call(hooks::runtime_status, {instance}))).running;
  if (is_running && !wanted.port && app.ports.first != app.ports.last)
    return refuse(RefusalCode::invalid_request,
                  "app {} has a range of ports; say with --port which one it runs on", app.name);
  const std::vector<FoundProcess> strays =
      TRY(locally(context.call(hooks::runtime_stop_evidence, {instance}))).strays;
  const bool has_known_port = instance.port != 0 && (wanted.port || app.ports.first == app.ports.last);
  if (is_running || (strays.empty() && !(has_known_port && is_port_taken(instance.port)))) return {};
  return refuse(
      RefusalCode::process_left,
      "{}, and the app's runtime does not know it, so a second copy would be started; stop it first, or give "
      "the app a `runtime` whose `status` finds it",
      strays.empty() ? text("a process has port {}", instance.port)
                     : text("process {} ({}) is using {}", strays[0].pid, strays[0].name, instance.dir));
}

// Refuses a variable or argument that names a path in `from`. The app would go on writing to the original,
// and no move would take those writes along.
Refusable<void> check_leaves_old_place(const Instance& instance, Variables variables, const Path& from) {
  for (const auto& [name, value] : instance.app.env) {
    if (!variables.contains(name) || value.find("{dir}") != std::string::npos) variables[name] = value;
  }
  const std::string origin =
      first_mention_of(launch_texts(instance.app, variables), from, instance.app.outside);
  if (origin.empty()) return {};
  return refuse(
      RefusalCode::invalid_request,
      "{} names a path in {}, so the app would use the original and not its copy; make the path relative, "
      "set it with {{dir}} under the app's `env`, or list it under the app's `outside`",
      origin, from);
}

Result<CheckedEnvFile> check_env_file(Context& context, const NewInstance& wanted) {
  const std::string& name = wanted.env_file.native();
  std::string content = TRY(read_file(wanted.env_file, size_t{1} << 20U));
  const std::optional<EnvFormat> format =
      wanted.env_format ? wanted.env_format : TRY(load_env_format(format_file_of(wanted.env_file)));
  EnvFile read = TRY(format ? read_env_file(content, name, *format) : detect_env_format(content, name));
  for (const std::string& warning : read.warnings) context.log(Level::warning, warning);
  return CheckedEnvFile{std::move(content), std::move(read)};
}

// After an upgrade, the agent may still be one that reads every env file by the shell's rules.
Refusable<void> check_agent_reads(Context& context, const BoxName& box, EnvFormat format) {
  if (format == EnvFormat::shell) return {};
  const std::optional<FleetEntry> entry = TRY(read_fleet_entry(context, box));
  if (!entry || entry->signed_off || std::ranges::count(entry->env_formats, name_of(format)) > 0) return {};
  return refuse(RefusalCode::box_too_old,
                "this box's agent is rehome {}, which cannot read an env file in the {} format; restart it",
                entry->version, format);
}

// Checks everything that can be checked before anything is changed. Returns the env file, if there is one.
Refusable<std::optional<CheckedEnvFile>> check_input(Context& context, const Path& data_dir,
                                                     const Instance& instance, const NewInstance& wanted) {
  if (const std::string problem = problem_with(instance.app); !problem.empty()) {
    return refuse(RefusalCode::app_unknown, "this box cannot run app {}: {}", wanted.app, problem);
  }
  if (::geteuid() == 0 && instance.app.user.empty() && instance.app.runtime.empty()) {
    return refuse(RefusalCode::invalid_request,
                  "app {} has no `user`, so it would run as root and could read the key and every instance's "
                  "data; give it an unprivileged `user`, or write `user: root` if you mean that",
                  wanted.app);
  }
  if (is_within(data_dir, instance.dir)) {
    return refuse(RefusalCode::invalid_request, "this host's directory, {}, would hold data_dir",
                  instance.dir);
  }
  if (const std::string why = why_no_landing(instance.dir); !why.empty())
    return refuse(RefusalCode::invalid_request, "nothing can land at {}, as {}", instance.dir, why);
  if (const PortRange& ports = instance.app.ports;
      wanted.port && (wanted.port < ports.first || wanted.port > ports.last))
    return refuse(RefusalCode::invalid_request, "--port {} is not within the `port` of app {}", *wanted.port,
                  wanted.app);
  if (wanted.adopts) {
    TRY(check_can_be_adopted(context, instance, wanted));
  } else if (!instance.app.dir.empty() && TRY(locally(holds_anything(instance.dir)))) {
    return refuse(
        RefusalCode::already_exists,
        "{} is in use; take it as it is with `rehome instance adopt`, or give the app another `dir`",
        instance.dir);
  }
  if (!wanted.from.empty()) TRY(locally(check_source(context, instance, wanted.from)));
  std::optional<CheckedEnvFile> env;
  if (!wanted.env_file.empty()) env = TRY(locally(check_env_file(context, wanted)));
  if (!wanted.from.empty())
    TRY(check_leaves_old_place(instance, env ? env->read.variables : Variables(), wanted.from));
  return env;
}

// The host has no live record, so any row was left by a deleted instance or a crash. Retires it if that is
// safe, and otherwise leaves it to the agent.
Refusable<void> clear_old_row(Context& context, const Config& config, const DiskId& disk,
                              const NewInstance& wanted, bool was_deleted) {
  const HostName& host = wanted.host;
  const std::optional<Row> row = TRY(locally(context.call(hooks::registry_row, {host}))).row;
  if (!row) return {};
  if (wanted.adopts && row->hold != adoption_hold) {
    return refuse(
        RefusalCode::already_exists,
        "this box has an earlier instance {}, whose app its agent will stop and whose data it will park; put "
        "that back afterwards, and adopt it then",
        host);
  }
  if (is_placement_hold(row->hold) || (was_deleted && row->hold.empty())) {
    return locally(retire_instance(context, config, disk, *row));
  }
  return refuse(RefusalCode::already_exists,
                "this box still has a row for {}; let its agent run, and check that `store` is the right one",
                host);
}

// Claims data_dir only if the box belongs to the deployment. Under another box's name or with another key, no
// agent could ever run the instance.
Refusable<DiskId> claim_disk_as_member(Context& context, const Config& config) {
  // A problem with data_dir is reported first, so that it is not mistaken for one with the store.
  if (is_present(Disk(config.box.data_dir).identity_file()).value_or(true)) TRY(locally(claim_disk(config)));
  const Status is_member = check_membership(context, config.box);
  if (failed_with(is_member, Code::forbidden)) TRY(locally(is_member));
  TRY(is_member);
  return locally(claim_disk(config));
}

}  // namespace

Refusable<Record> create_instance(Context& context, const Config& config, const NewInstance& wanted) {
  const HostName& host = wanted.host;
  if (!config.apps.contains(wanted.app.str())) {
    return refuse(RefusalCode::app_unknown, "this box does not know app {}; add it to `apps` in {}",
                  wanted.app, config.file);
  }
  const Disk disk(config.box.data_dir);
  const DiskId disk_id = TRY(claim_disk_as_member(context, config));
  TRY(check_name_is_free(TRY(read_record(context, host))));
  if (auto objection = TRY(read_cordons(context)).objection_to(config.box.name))
    return tl::unexpected(*objection);
  const FileLock lock = TRY(locally(disk.lock_host(host)));
  const std::optional<Record> earlier = TRY(read_record(context, host));
  TRY(check_name_is_free(earlier));
  TRY(clear_old_row(context, config, disk_id, wanted, earlier.has_value()));
  Instance instance = locate_instance(config, host, wanted.app, std::nullopt);
  instance.port = wanted.port.value_or(instance.app.ports.first);
  const std::optional<CheckedEnvFile> env = TRY(check_input(context, disk.root(), instance, wanted));
  if (env) TRY(check_agent_reads(context, config.box.name, env->read.format));

  const Record record{
      host, wanted.account, wanted.app, Incarnation::random(), config.box.region, config.box.name, 1,
      0,    wanted.wish};
  TRY(locally(claim_own_user(disk, record.incarnation, instance)));
  const char* hold = wanted.adopts ? adoption_hold : creation_hold;
  const PortRange ports = wanted.port ? PortRange{*wanted.port, *wanted.port} : instance.app.ports;
  const Result<Row> row = context.call(hooks::registry_ensure_row,
                                       {host, wanted.app, record.incarnation, ports, instance.dir, hold});
  if (failed_with(row, Code::conflict)) return refuse(RefusalCode::no_space, "{}", row.error().reason);
  instance.port = TRY(locally(row)).port;
  const auto publish = [&]() -> Refusable<Record> {
    TRY(locally(lay_out(context, disk, instance, wanted, env, {record.incarnation, record.generation})));
    return change_record(context, host,
                         [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
                           if (present && present->incarnation == record.incarnation) return std::nullopt;
                           TRY(check_name_is_free(present));
                           return record;
                         });
  };
  Refusable<Record> created = publish();
  if (created) {
    TRY(locally(context.call(hooks::registry_release_hold, {host, hold})));
  } else if (created.error().code != RefusalCode::store_unavailable) {
    TRY(locally(retire_instance(context, config, disk_id, *row)));
  }
  return created;
}

Status retire_instance(Context& context, const Config& config, const DiskId& disk_id, const Row& row) {
  const Disk disk(config.box.data_dir);
  const Instance instance = locate_instance(config, row.host, row.app, row);
  const std::string hold = row.hold.empty() ? retirement_hold : row.hold;
  // Without the app's `runtime`, the wrong runtime would be asked about a service, which would seem to have
  // stopped.
  if (!instance.app.is_known() && hold != adoption_hold) {
    TRY(fence(context, instance));
    TRY(context.call(hooks::runtime_stop, {instance}));
    return waiting(Code::invalid,
                   "this box no longer knows app {}, so it cannot prove the stop; declare the app again, and "
                   "reload the agent",
                   row.app);
  }
  TRY(context.call(hooks::registry_hold, {row.host, hold}));
  const Parking parking(context, disk, instance, text("{}-retired", row.incarnation));
  if (hold != adoption_hold) {
    TRY(context.call(hooks::runtime_fence, {instance, true}));
    TRY(context.call(hooks::runtime_stop, {instance}));
    TRY(require_stop(TRY(stop_what_survives(context, instance, every_file))));
  }
  TRY(hold == adoption_hold ? parking.park_files() : parking.park_all());
  TRY(remove_durably(copy_in_progress(disk, instance)));
  TRY(LeaseSlot(context, config.box, row.host).give_up(disk_id));
  TRY(context.call(hooks::registry_delete_if_held, {row.host, hold}));
  return {};
}

}  // namespace rehome
