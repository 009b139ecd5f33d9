#include "core/agent/guard.h"

#include "core/moves/locate.h"
#include "core/moves/records.h"
#include "core/moves/transitions.h"
#include "core/wiring/wiring.h"
#include "sdk/model/hooks/runtime.h"
#include "sdk/model/marker.h"
#include "sdk/support/boot.h"

namespace rehome {
namespace {

// Each of these gives a clause, or nothing if the app may start.

std::string objection_of_record(const std::optional<Record>& record, const BoxName& box) {
  if (!record || record->wish == Wish::deleted)
    return "there is no such instance; `rehome instance adopt` makes one";
  if (record->holder != box) return text("box {} holds it", record->holder);
  if (record->wish == Wish::stopped) return "it is meant to be stopped; see `rehome instance start`";
  return lets_holder_run(record->state()) ? "" : text("its move is in state {}", record->state());
}

Result<std::string> objection_in_outage(const Row& row, const Instance& instance, const Error& outage) {
  const std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  const bool was_checked =
      marker && marker->incarnation == row.incarnation && marker->checked_in_boot == TRY(boot_id());
  if (was_checked && outage.code != Code::corrupt)
    return row.hold.empty() ? "" : text("{} holds it", row.hold);
  return text("its record cannot be read, and the agent will start it when it can: {}", outage);
}

Result<std::string> objection_to_start(Task& task, const HostName& host) {
  const Config& config = task.wiring().config();
  Task brief(task, config.moves.deadlines.outage);
  const Result<std::optional<Record>> record = read_record(brief, host);
  if (std::string why = record ? objection_of_record(*record, config.box.name) : ""; !why.empty()) return why;
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row;
  if (!row) return "this box does not have it";
  const Instance instance = locate_instance(config, host, row->app, row);
  if (TRY(task.call(hooks::runtime_status, {instance})).fenced) return "it is fenced";
  TRY(check_has_one_place(config, *row));
  if (!record) return objection_in_outage(*row, instance, record.error());
  TRY(matching_marker(instance, (*record)->incarnation, (*record)->generation));
  return "";
}

}  // namespace

Refusable<void> check_may_start(Task& task, const HostName& host) {
  const Result<std::string> objection = objection_to_start(task, host);
  if (objection && objection->empty()) return {};
  return refuse(RefusalCode::may_not_start, "{} may not start on box {}: {}", host,
                task.wiring().config().box.name, objection ? *objection : objection.error().str());
}

}  // namespace rehome
