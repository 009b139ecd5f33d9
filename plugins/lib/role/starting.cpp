#include "plugins/lib/role/starting.h"

#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/start_check.h"

namespace rehome {

Status write_marker(Context& context, const Record& record, const Instance& instance,
                    const std::vector<UsedDatabase>& awaited) {
  const std::optional<Marker> present = TRY(load_document<Marker>(instance.marker_file));
  if (present && present->incarnation == record.incarnation && present->generation == record.generation)
    return {};
  TRY(save_marker(instance,
                  {record.incarnation, record.generation, "", present && present->had_workshop, awaited}));
  return context.fault_point("role.marker");
}

Status unfence_and_release(Context& context, const Instance& instance, const std::string& operation) {
  TRY(context.call(hooks::runtime_fence, {instance, false}));
  TRY(context.call(hooks::registry_release_hold, {instance.host, operation}));
  return {};
}

Status route_here(Context& context, const MoveMoment& moment) {
  TRY(context.call_if_wired(hooks::route_point, moment));
  return context.call_if_wired(hooks::route_resume, moment);
}

std::optional<MoveMoment> last_move_if_lost_holder(const Record& record, const Instance& instance,
                                                   const BoxName& box) {
  const std::optional<LastMove>& last = record.last;
  if (!last || record.holder != box || record.wish == Wish::deleted ||
      (record.move && record.move->target == box) ||
      std::find(last->lost.begin(), last->lost.end(), box) == last->lost.end()) {
    return std::nullopt;
  }
  return MoveMoment{record.host,   record.app,   last->id,         Mode::live,
                    box,           last->source, last->target,     instance.dir,
                    instance.port, last->reason, record.generation};
}

}  // namespace rehome
