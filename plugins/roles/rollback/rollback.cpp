#include "plugins/roles/rollback/rollback.h"

#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/rollback/return_objects.h"
#include "plugins/roles/rollback/source_copy.h"

namespace rehome::rollback {
namespace {

constexpr Duration long_wait = 30s;

// Cleans up after a move or a lane that the record no longer shows. The move may have ended without this box.
// Only a target's journal has a hold.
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

// A rollback that waits is not stuck, but its app is down all the same. The source raises this alert until it
// serves again. In case the source's agent is down, the target raises it too, until the record says that the
// source has recovered.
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

// A stuck move has paged already. The wait counts from the last change of state, or the last `move resolve`.
bool has_waited_long(Call& call, const Record& record, const RoleAnswer& answer) {
  if (record.move->stuck || answer.proposal || answer.again || record.wish != Wish::running) return false;
  Time since = record.move->started_at;
  for (const Event& event : record.history) {
    if (event.from != event.to || is_resolution(event.step)) since = event.at;
  }
  return call.now() - since > long_wait;
}

}  // namespace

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

}  // namespace rehome::rollback
