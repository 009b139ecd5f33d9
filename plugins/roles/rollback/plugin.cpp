// The rollback: brings a probing target's writes home. docs/live-moves.md has the protocol.
#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/rollback/return_objects.h"
#include "plugins/roles/rollback/rollback.h"
#include "plugins/roles/rollback/source_copy.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::rollback {
namespace {

constexpr Duration long_wait = 30s;

// The sweep: the record shows that the move has ended, with or without this box.
Status settle(Call& call, const RoleRequest& request) {
  const HostName& host = request.record.host;
  const std::string& operation = request.settle;
  if (is_lane_id(operation)) return Sender::drop(call, host, operation, hooks::rollback);
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, operation, hooks::rollback));
  TRY(remove_return_objects(call, host, TRY(MoveId::parse(operation))));
  if (!journal->hold.empty()) return clean(call, request, operation, journal);
  TRY(SourceCopy(call, request.instance, operation, journal).settle());
  return journal.remove();
}

// A rollback that waits is not stuck, but its app is down all the same. The source knows when it serves
// again. The target speaks for a source whose agent is away, until the record says that that has recovered.
Alert app_down_alert(Call& call, const Record& record, const RoleAnswer& answer) {
  const Move& move = record.move.value();
  const bool is_source = move.source == call.box().name;
  Alert alert{.rule = "rollback-waits", .occasion = move.retries};
  alert.ended = is_source ? answer.findings->phase == Phase::recovered : move.rollback->recovered;
  const std::string& reason = answer.findings->reason;
  alert.subject =
      text("the rollback has taken over {}, and the app may be down: on box {}, {}",
           format_duration(long_wait), call.box().name,
           reason.empty() ? text("it waits for box {}", is_source ? move.target : move.source) : reason);
  return alert;
}

// A stuck move has paged already, and a resolution begins the wait anew.
bool has_waited_long(Call& call, const Record& record, const RoleAnswer& answer) {
  if (record.move->stuck || answer.proposal || answer.again || record.wish != Wish::running) return false;
  Time since = record.move->started_at;
  for (const Event& event : record.history) {
    if (event.from != event.to || is_resolution(event.step)) since = event.at;
  }
  return call.now() - since > long_wait;
}

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  if (!request.settle.empty()) TRY(settle(call, request));
  if (!request.settle.empty() || record.state() != State::rolling_back) return RoleAnswer{};
  Journal<Entries> journal =
      TRY(Journal<Entries>::open(call, record.host, record.move->id.str(), hooks::rollback));
  const bool is_source = record.move->source == call.box().name;
  Result<RoleAnswer> played =
      is_source ? run_source_side(call, request, journal) : run_target_side(call, request, journal);
  if (failed_with(played, Code::cancelled)) return played;
  RoleAnswer answer =
      played ? *played
             : blocked_answer(call, record.host,
                              is_source ? stuck_if_disk_is_full(played.error(), call.box(), request.instance)
                                        : played.error(),
                              journal->phase);
  if (Alert alert = app_down_alert(call, record, answer);
      alert.ended || has_waited_long(call, record, answer))
    answer.alerts.push_back(std::move(alert));
  return answer;
}

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("rollback");
  provider.provide(hooks::rollback, run_pass,
                   {store_get,
                    store_put,
                    store_list,
                    store_remove,
                    registry_row,
                    registry_ensure_row,
                    registry_hand_over_hold,
                    registry_release_hold,
                    registry_delete_if_held,
                    registry_timers,
                    runtime_status,
                    runtime_fence,
                    runtime_start,
                    runtime_stop,
                    runtime_stop_evidence,
                    runtime_probe,
                    replica_checkpoint,
                    replica_digest,
                    replica_send,
                    replica_patch,
                    replica_verify,
                    archive_patch,
                    archive_survey,
                    archive_digest,
                    archive_send,
                    landing_warm_cache,
                    landing_key_adoption,
                    landing_db,
                    landing_files,
                    landing_timers,
                    landing_next_due,
                    landing_replication},
                   {replica_readers, before_start, route_pause, route_point, route_resume, runtime_version,
                    builds_carry, builds_adopt, builds_before_exec, builds_last_ran, runtime_environment,
                    runtime_watch_port, settings_render});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::rollback

REHOME_EXPORT_PLUGIN(rehome::rollback::describe)
