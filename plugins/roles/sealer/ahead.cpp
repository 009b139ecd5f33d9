#include "plugins/roles/sealer/ahead.h"

#include "plugins/lib/transfer/chain.h"
#include "plugins/roles/sealer/preparation.h"
#include "plugins/roles/sealer/sealing.h"
#include "sdk/internal/box/box_key.h"

namespace rehome::sealer {
Result<RoleAnswer> send_ahead(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  const Staging& staging = record.staging.value();
  const Key key = TRY(load_box_key(call.box()));
  Sender sender = TRY(Sender::open(call, key, record.host, staging.lane, hooks::sealer));
  if (sender.request_met() < staging.request) {
    const Survey survey =
        TRY(call.call(hooks::archive_survey, {request.instance.dir, request.instance.app.selection}));
    TRY(sender.begin(request.instance, survey, {}));
    TRY(sender.send_databases(call));
    TRY(sender.send_files(call));
    TRY(sender.commit(staging.request));
  }
  if (!request.stored_report || request.stored_report->findings.staged != sender.request_met()) {
    TRY(put_chain(call, key,
                  {record.host, record.incarnation, staging.lane.id, sender.request_met(), sender.rounds()}));
  }
  return RoleAnswer{Findings{.phase = Phase::sealed, .staged = sender.request_met()}};
}

Result<RoleAnswer> prepare(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  const Move& move = record.move.value();
  const Key key = TRY(load_box_key(call.box()));
  Sender sender = TRY(Sender::open(call, key, record.host, move.lane, hooks::sealer));
  const Report* target = find_report(request.reports, Part::target, move.target);
  const bool caught_up =
      target != nullptr && target->findings.ready && target->findings.staged == std::ssize(sender.rounds());
  Preparation& preparation = preparation_of(call, record);
  Pace& pace = preparation.pace;
  const Pace::Advice advice = pace.advise(caught_up, record.revision, std::chrono::steady_clock::now());
  if (advice == Pace::Advice::send) {
    preparation.last_round.reset();
    const Result<Seal> forecast = Sealing(call, key, request, sender).forecast();
    const Status told = forecast.and_then([&](const Seal& seal) {
      return put_chain(call, key,
                       {record.host, record.incarnation, move.lane.id, sender.request_met(), sender.rounds(),
                        seal, record.revision});
    });
    // The target may not know of the last round now, and would never catch up with it.
    if (!told) pace = {};
    TRY(told);
    pace.note_round(sender.rounds().back().stored_bytes(), record.revision, std::chrono::steady_clock::now());
  }
  const bool is_ready = advice == Pace::Advice::cut;
  if (is_ready && !preparation.last_round) preparation.last_round = TRY(sender.reserve());
  if (is_ready) TRY(LeaseSlot(call, call.box(), record.host, &preparation.lease).read());
  const bool was_ready = request.stored_report && request.stored_report->findings.ready;
  return RoleAnswer{
      .findings =
          Findings{.phase = Phase::preparing, .staged = std::ssize(sender.rounds()), .ready = is_ready},
      .again = advice == Pace::Advice::send || (is_ready && !was_ready)};
}

}  // namespace rehome::sealer
