#include "core/tools/operations/guard.h"

#include "core/agent/local_start.h"
#include "core/host/wiring.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "core/protocol/transitions.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/start_check.h"

namespace rehome {
namespace {

// How long to wait for the store if the local start check would allow the start without it.
constexpr Duration short_store_timeout = 750ms;

// Each of the next three functions returns why the app may not start, as a clause, or "" if it may.

std::string objection_of_record(const std::optional<Record>& record, const BoxName& box) {
  if (!record || record->wish == Wish::deleted)
    return "there is no such instance; `rehome instance adopt` makes one";
  if (record->holder != box) return text("box {} holds it", record->holder);
  if (record->wish == Wish::stopped) return "it is meant to be stopped; see `rehome instance start`";
  return properties(record->state()).app_may_run() ? "" : text("its move is in state {}", record->state());
}

std::string objection_in_outage(const Status& local_check, const Error& outage) {
  if (local_check && outage.code != Code::corrupt) return "";
  return text("its record cannot be read, and the agent will start it when it can: {}{}", outage,
              local_check ? "" : "; " + local_check.error().reason);
}

Result<std::string> objection_to_start(Task& task, const HostName& host) {
  const Config& config = task.wiring().config();
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row;
  const Instance instance = row ? locate_instance(config, host, row->app, row) : Instance();
  const Status local_check =
      row ? check_local_start(config, *row, instance).map([](const Marker&) {}) : Status();
  const Duration outage = config.moves.deadlines.outage;
  Task brief(task, row && local_check ? std::min(outage, short_store_timeout) : outage);
  const Result<std::optional<Record>> record = read_record(brief, host);
  if (std::string why = record ? objection_of_record(*record, config.box.name) : ""; !why.empty()) return why;
  if (!row) return "this box does not have it";
  if (TRY(task.call(hooks::runtime_status, {instance})).fenced) return "it is fenced";
  TRY(check_data_in_one_place(config, *row));
  if (!record) return objection_in_outage(local_check, record.error());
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
