#include "sdk/internal/box/start_steps.h"

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/marker.h"
#include "sdk/internal/os/boot.h"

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
