// The plugin that a simulated box wires: the runtime, the store, the clock, the router, fault points and a
// pager. The fence and the environment are the real runtime's.
#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/run_dir.h"
#include "plugins/runtimes/runtime-process/lifecycle.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/seams.h"
#include "tests/sim/app.h"
#include "tests/sim/edge.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

Result<RunState> run_state(Call& /*call*/, const InstanceRequest& request) {
  const bool fenced = TRY(runtime::RunDir(request.instance).is_fenced());
  const Box& box = world().own_box();
  return RunState{box.runs_app(), box.runs_app() ? box.app->id : 0, fenced};
}

Result<RunState> start_instance(Call& call, const InstanceRequest& request) {
  const FileLock lock = TRY(runtime::RunDir(request.instance).lock(call));
  const RunState found = TRY(run_state(call, request));
  if (found.fenced) return failure(Code::forbidden, "{} is fenced on this box, so it may not start", host);
  if (found.running) return found;
  Variables variables = TRY(runtime::portable_environment(request.instance)).variables;
  const auto setting = variables.extract(setting_name);
  world().judge.see_environment(variables);
  Box& box = world().own_box();
  box.app_port = request.instance.port;
  start_app(box, request.instance.dir);
  world().sleep_judge.see_setting_at_start(box, setting ? std::stoll(setting.mapped()) : 0);
  return RunState{true, box.app->id};
}

Status stop_instance(Call& call, const InstanceRequest& request) {
  Box& box = world().own_box();
  if (!box.runs_app()) return {};
  const FileLock lock = TRY(runtime::RunDir(request.instance).lock(call));
  const bool is_for_sleep = has_sleep_note(box) && !TRY(runtime::RunDir(request.instance).is_fenced());
  if (is_for_sleep) world().sleep_judge.see_stop_for_sleep(box);
  if (!is_for_sleep) world().judge.see_stop(box);
  stop_app(box);
  return {};
}

Result<StopEvidence> evidence_of_stop(Call& /*call*/, const EvidenceRequest& /*request*/) {
  Box& box = world().own_box();
  StopEvidence evidence;
  if (box.runs_app()) evidence.survivors.push_back({box.app->id, "ledger"});
  if (scheduler().now() < box.stray_until) evidence.strays.push_back({1, "sqlite3"});
  if (evidence.survivors.empty() && evidence.strays.empty()) box.has_proven_stop = true;
  return evidence;
}

Status probe_instance(Call& call, const ProbeRequest& request) {
  const Box& box = world().own_box();
  for (const Deadline patience(request.patience);; scheduler().sleep(box.app_is_up ? 100ms : 2ms)) {
    if (!box.runs_app()) return failure(Code::unavailable, "the app has exited or was not started");
    if (box.app_is_up && scheduler().now() >= box.sick_until) return {};
    if (patience.passed()) return waiting(Code::unavailable, "the app is not healthy");
    TRY(call.check_not_cancelled());
  }
}

// To a rollback's source, an app that crashes or is sick looks like one that refuses the returned data.
Status probe_and_note(Call& call, const ProbeRequest& request) {
  Status healthy = probe_instance(call, request);
  const std::optional<Move>& move = world().judge.record().move;
  if (!healthy && call.check_not_cancelled() && move && move->rollback && move->rollback->recovered &&
      move->source == call.box().name)
    world().judge.see_damage(Damage::mendable);
  return healthy;
}

Status hear_timer(Call& /*call*/, const PostRequest& request) {
  const Box& box = world().own_box();
  if (!box.runs_app() || !box.app_is_up) return waiting(Code::unavailable, "the app does not listen");
  world().judge.see_timer(request.due);
  world().sleep_judge.see_timer(request.due);
  return {};
}

Result<ClockReading> read_clock(Call& /*call*/, const Nothing& /*request*/) {
  Box& box = world().own_box();
  const Duration leap = scheduler().now() < box.unsteady_until ? 1min * (++box.unsteady_readings % 10) : 0min;
  return ClockReading{.offset = box.clock_offset + leap};
}

void pass_step_of_sleep(Box& box, std::string_view point) {
  if (point == "sleep.ended") box.is_waking = true;
  if (point == "sleep.settled") CopyJudge::see_settled(box);
  scheduler().wake(world().cue());
  // That gives an operator's request, which takes several trips to the store, the time to get in between.
  if (world().dawdles_at_points && dice().one_in(4)) scheduler().sleep(dice().between(5ms, 300ms));
}

Status pass_fault_point(Call& /*call*/, const FaultPoint& fault) {
  count("point", fault.point);
  tell("at {}", fault.point);
  if (fault.point == "sealer.journal.sealed") world().own_box().may_have_sealed = true;
  if (fault.point.starts_with("sleep.") || fault.point.find("eviction.") != std::string::npos)
    pass_step_of_sleep(world().own_box(), fault.point);
  world().reach(world().own_box(), Moment::fault_point);
  scheduler().sleep(dice().between(1us, 200us));
  return {};
}

Result<std::optional<PageReceipt>> hear_page(Call& /*call*/, const Page& page) {
  if (page.firing) count("page", page.rule);
  world().judge.see_shown("a page", page.subject + page.body);
  return std::nullopt;
}

sdk::Plugin describe_world() {
  Provider provider("world");
  provide_store(provider);
  provide_router(provider);
  provider.provide(hooks::runtime_start, start_instance);
  provider.provide(hooks::runtime_stop, stop_instance);
  provider.provide(hooks::runtime_status, run_state);
  provider.provide(hooks::runtime_fence, runtime::fence);
  provider.provide(hooks::runtime_stop_evidence, evidence_of_stop);
  provider.provide(hooks::runtime_probe, probe_and_note);
  provider.provide(hooks::runtime_post, hear_timer);
  provider.provide(hooks::runtime_environment, [](Call&, const InstanceRequest& request) {
    return runtime::portable_environment(request.instance);
  });
  provider.provide(hooks::runtime_version, [](Call&, const InstanceRequest&) { return Result<BuildName>(); });
  provider.provide(hooks::clock, read_clock);
  provider.provide(hooks::fault, pass_fault_point);
  provider.provide(hooks::page, hear_page);
  return provider.plugin();
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const rehome_plugin* simulated_world() {
  return sdk::Export<describe_world>::entry();
}

}  // namespace rehome::sim
