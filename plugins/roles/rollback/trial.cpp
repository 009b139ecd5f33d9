#include "plugins/roles/rollback/trial.h"

#include "plugins/lib/role/stopping.h"
#include "plugins/roles/rollback/entries.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/marker.h"
#include "sdk/internal/box/start_steps.h"

namespace rehome::rollback {
namespace {

// One exit may be chance. An app that refuses its data exits every time.
constexpr int most_starts = 3;

}  // namespace

Result<TrialResult> try_app(Call& call, const RoleRequest& request, bool is_first, bool may_give_up) {
  const Record& record = request.record;
  Instance instance = request.instance;
  // As before any start, the row follows the ports that the app's config has now.
  if (!TRY(call.call(hooks::runtime_status, {instance})).running) {
    const EnsureRowRequest row{record.host, record.app, record.incarnation, instance.app.ports, instance.dir};
    instance.port = TRY(call.call(hooks::registry_ensure_row, row)).port;
  }
  const Marker marker = TRY(matching_marker(instance, record.incarnation, record.generation));
  TRY(call.call_if_wired(hooks::settings_render, {record.host, record.incarnation, instance.config_file}));
  TRY(prepare_start(call, call.box(), request.disk, instance, marker));
  if (is_first) static_cast<void>(call.call(hooks::runtime_watch_port, {instance, true}));
  TRY(call.call(hooks::runtime_fence, {instance, false}));

  Status healthy;
  const Deadline patience(instance.app.health.timeout);
  for (int start = 0; start < most_starts; ++start) {
    if (!TRY(call.call(hooks::runtime_status, {instance})).running) {
      const Result<RunState> started =
          call.call(hooks::runtime_start, {TRY(with_program(call, record, instance))});
      if (!started && started.error().outcome != Outcome::fail) return Failure(started.error());
    }
    healthy =
        call.call_if_wired(hooks::runtime_probe, {TRY(with_health_program(call, instance)), patience.left()});
    TRY(call.carry_on());
    if (healthy || healthy.error().outcome != Outcome::fail) break;
  }
  // What is left of the app could begin to listen at any moment. Even one that has exited leaves its
  // supervisor and its children for a while.
  const bool has_ended =
      !healthy && may_give_up && require_stop(TRY(stop_what_survives(call, instance, std::vector<Path>())));
  const bool unused = end_port_watch(call, instance);
  return healthy ? TrialResult() : TrialResult{healthy.error().reason, has_ended && unused};
}

}  // namespace rehome::rollback
