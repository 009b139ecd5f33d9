#include "sdk/internal/box/start_check.h"

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/sleep.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/instance_user.h"
#include "sdk/internal/os/system_info.h"

namespace rehome {
namespace {

Status mint_key_if_none(Context& context, const Instance& instance) {
  if (TRY(is_present(instance.key_file)) || !context.is_wired(hooks::runtime_environment)) return {};
  if (TRY(context.call(hooks::runtime_environment, {instance})).variables.contains(instance_key_variable))
    return {};
  TRY(write_durably(instance.key_file, random_hex(32) + "\n"));
  return context.fault_point("core.key");
}

}  // namespace

Result<Marker> matching_marker(const Instance& instance, const Incarnation& incarnation, int64_t generation) {
  const std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  if (!marker) return failure(Code::forbidden, "its marker is missing");
  if (marker->incarnation != incarnation) {
    return failure(Code::forbidden, "its data belongs to an earlier instance of that name");
  }
  if (marker->eviction) return failure(Code::forbidden, "it is evicted, so its data is only in the store");
  if (marker->generation != generation) {
    return failure(Code::forbidden, "its data is of generation {}, and the record has {}", marker->generation,
                   generation);
  }
  if (!TRY(is_in_place(instance.dir)))
    return failure(Code::forbidden, "its directory {} is missing", instance.dir);
  if (marker->had_workshop && !TRY(has_work_dir(instance.dir)))
    return failure(Code::forbidden, "{} has lost its folder {}, as when its volume is not mounted",
                   instance.dir, work_dir_name);
  return *marker;
}

Status save_marker(const Instance& instance, Marker marker) {
  marker.had_workshop = marker.had_workshop || TRY(has_work_dir(instance.dir));
  return write_json_even_if_full(instance.marker_file, to_document(marker));
}

Status check_is_fit_to_move(const Instance& instance, const BoxName& box, const Incarnation& incarnation,
                            int64_t generation) {
  const Result<Marker> marker = matching_marker(instance, incarnation, generation);
  if (failed_with(marker, Code::forbidden)) {
    return failure(Code::conflict,
                   "box {} does not have the data that the record means: {}; bring that back, or abort", box,
                   marker.error().reason);
  }
  TRY(marker);
  return {};
}

Status prepare_start(Context& context, const BoxInfo& box, const DiskId& disk, const Instance& instance,
                     const Marker& marker, SeenLease* lease) {
  TRY(mint_key_if_none(context, instance));
  TRY(LeaseSlot(context, box, instance.host, lease).take(disk));
  const std::string boot = TRY(boot_id());
  return note_start_check(context, instance, marker, boot);
}

Result<Instance> with_program(Context& context, const Record& record, Instance instance) {
  if (instance.app.builds)
    instance.build = TRY(context.call(hooks::builds_before_exec, {record, instance})).path;
  return instance;
}

Result<Instance> with_last_program(Context& context, Instance instance) {
  if (instance.app.builds) instance.build = TRY(context.call(hooks::builds_last_ran, instance)).path;
  return instance;
}

Result<RunState> start_app(Context& context, const Instance& instance) {
  if (instance.port != 0) {
    const Status claimed = context.call_if_wired(hooks::route_claim_port, {instance.host, instance.port});
    TRY(context.check_not_cancelled());
    if (failed_with(claimed, Code::conflict)) TRY(claimed);
    if (!claimed)
      context.log(Level::warning, text("{}: route.claim_port: {}", instance.host, claimed.error()));
  }
  Instance starting = instance;
  if (instance.app.sleep && context.is_wired(hooks::route_awake_url))
    starting.app.box_env[awake_url_variable] = TRY(context.call(hooks::route_awake_url, {instance.host})).url;
  if (instance.app.user_per_instance) {
    const std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
    if (!marker) return failure(Code::forbidden, "its marker is missing");
    // The run directory is data_dir/run/HOST.
    const Disk disk(instance.run_dir.parent_path().parent_path());
    TRY(claim_own_user(disk, marker->incarnation, starting));
  }
  return context.call(hooks::runtime_start, {starting});
}

Result<Instance> with_health_program(Context& context, const Instance& instance) {
  return instance.app.health.command.empty() ? instance : with_last_program(context, instance);
}

Status note_start_check(Context& context, const Instance& instance, Marker marker, const std::string& boot) {
  if (marker.checked_in_boot == boot) return {};
  marker.checked_in_boot = boot;
  TRY(save_marker(instance, marker));
  return context.fault_point("core.marker");
}

}  // namespace rehome
