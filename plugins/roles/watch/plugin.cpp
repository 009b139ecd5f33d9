// The watch role: looks over all records for what no participant would page about.
#include <mutex>

#include "plugins/roles/watch/claims.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::watch {
namespace {

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "preparing": {"type": "string", "description": "How long a move may prepare with no usable round."},
    "closing": {"type": "string", "description": "How long a live move may take to close or to go back."}
  }
})";

struct Watcher {
  Limits limits;
  std::mutex mutex;
  Roll roll;
};

Status read_limit(const Value& config, const char* key, Duration& limit) {
  if (config.find(key) == nullptr) return {};
  Result<Duration> parsed = parse_duration(config[key].as_string());
  if (!parsed) parsed.error().reason = text("{}: {}", key, parsed.error().reason);
  limit = TRY(std::move(parsed));
  return {};
}

Result<std::shared_ptr<void>> start(const Setup& setup) {
  auto watcher = std::make_shared<Watcher>();
  TRY(read_limit(setup.config, "preparing", watcher->limits.preparing));
  TRY(read_limit(setup.config, "closing", watcher->limits.closing));
  return watcher;
}

Result<bool> has_usable_round(Call& call, const Record& record) {
  const Move& move = record.move.value();
  Result<std::optional<Report>> read =
      get_object<Report>(call, keys::report(record.host, move.id.str(), name_of(Part::target), move.target));
  if (failed_with(read, Code::corrupt)) return false;
  const std::optional<Report> report = TRY(std::move(read));
  return report && report->findings.staged > 0;
}

// Adds to `findings`, and gives those of all that this box is to page about.
Result<std::vector<InstanceAlert>> look_in_store(Call& call, const WatchRequest& request,
                                                 std::vector<Finding> findings, WatchAnswer& answer) {
  const std::vector<Record>& records = request.records;
  auto& watcher = call.state<Watcher>();
  const std::lock_guard lock(watcher.mutex);
  const Silences silences = TRY(watcher.roll.call_roll(call));
  answer.holders_of_interest.emplace();
  for (const auto& [box, silence] : silences) answer.holders_of_interest->push_back(box);
  const Time now = call.now();
  for (const Record& record : records) {
    std::optional<Finding> unprepared = long_preparation(record, now, watcher.limits);
    if (unprepared && TRY(has_usable_round(call, record))) unprepared.reset();
    for (const auto& found : {unprepared, long_closing(record, now, watcher.limits),
                              silent_slot(record, silences), silent_and_stuck(record, silences)}) {
      if (found) findings.push_back(*found);
    }
  }
  for (Finding& found : silent_holders(records, silences)) findings.push_back(std::move(found));
  for (InstanceAlert& ended : ended_silences(request.open, findings))
    answer.alerts.push_back(std::move(ended));

  // A box that can only log must not take a page from one that can send it.
  if (call.is_wired(hooks::page)) {
    Result<std::vector<InstanceAlert>> own = claim(call, findings, silences, request.untaken);
    if (!failed_with(own, Code::corrupt)) return own;
    call.log(Level::warning, text("{}; every watcher pages until you remove it", own.error()));
  }
  std::vector<InstanceAlert> all;
  for (const Finding& found : findings) {
    if (found.is_certain) all.push_back(found.alert);
  }
  return all;
}

Result<WatchAnswer> look(Call& call, const WatchRequest& request) {
  const Limits limits{.release = request.release};
  const Time now = call.now();
  WatchAnswer answer;
  std::vector<Finding> overdue;
  // With no store to agree in, the source pages: it knows that its app is down.
  std::vector<InstanceAlert> without_store;
  for (const Record& record : request.records) {
    const std::optional<Finding> found = overdue_release(record, now, limits);
    if (!found) continue;
    if (found->alert.alert.ended) {
      answer.alerts.push_back(found->alert);
      continue;
    }
    overdue.push_back(*found);
    if (record.holder == call.box().name) without_store.push_back(found->alert);
  }
  const Result<std::vector<InstanceAlert>> own = look_in_store(call, request, overdue, answer);
  if (!own && (without_store.empty() || !call.carry_on())) return Failure(own.error());
  for (const InstanceAlert& alert : own ? *own : without_store) answer.alerts.push_back(alert);
  return answer;
}

sdk::Plugin describe() {
  Provider provider("watch");
  provider.config_schema(schema);
  provider.keep(start);
  provider.provide(hooks::watch, look, {hooks::store_get, hooks::store_put, hooks::store_list},
                   {hooks::page});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::watch

REHOME_EXPORT_PLUGIN(rehome::watch::describe)
