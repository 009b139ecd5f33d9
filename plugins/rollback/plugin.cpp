// The rollback: brings a probing target's writes home. docs/live-moves.md has the protocol.
#include "plugins/common/sender.h"
#include "plugins/rollback/cleaning.h"
#include "plugins/rollback/handback.h"
#include "plugins/rollback/recovery.h"
#include "plugins/rollback/release.h"
#include "sdk/model/hooks/builds.h"
#include "sdk/model/hooks/observers.h"
#include "sdk/model/provider.h"

namespace rehome::rollback {
namespace {

// The sweep: the record shows that the move has ended, with or without this box.
Status settle(Call& call, const RoleRequest& request) {
  const HostName& host = request.record.host;
  const std::string& operation = request.settle;
  if (is_lane_id(operation)) return Sender::drop(call, host, operation, hooks::rollback);
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, host, operation, hooks::rollback));
  TRY(remove_handback(call, host, TRY(MoveId::parse(operation))));
  return journal->hold.empty() ? journal.remove() : clean(call, request, operation, journal);
}

Result<RoleAnswer> play(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  if (!request.settle.empty()) TRY(settle(call, request));
  if (!request.settle.empty() || record.state() != State::rolling_back) return RoleAnswer{};
  Journal<Entries> journal =
      TRY(Journal<Entries>::open(call, record.host, record.move->id.str(), hooks::rollback));
  Result<RoleAnswer> answer = record.move->source == call.box().name ? recover(call, request, journal)
                                                                     : release(call, request, journal);
  if (answer || failed_with(answer, Code::cancelled)) return answer;
  return held_up_by(call, record.host, answer.error(), journal->phase);
}

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("rollback");
  provider.provide(hooks::rollback, play,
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
                    builds_carry, builds_adopt});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::rollback

REHOME_EXPORT_PLUGIN(rehome::rollback::describe)
