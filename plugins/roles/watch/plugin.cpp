// The watch role: looks through all records for problems that no box in the move would page about, such as an
// overdue rollback or a silent box. rules.h has the conditions.
//
// Several boxes may watch. They agree on which of them pages by claiming each cause in one store object.
#include <algorithm>

#include "plugins/roles/watch/rules.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::watch {
namespace {

// A claim outlives its cause, because another watcher may still see a cause that this one no longer does.
constexpr Duration kept_for = 24h;

struct Claim {
  std::vector<BoxName> boxes;  // The boxes that have claimed the cause, in order.
  HostName host;               // The host that the page names. It must not change while the cause lasts.
  Time at;
  bool untaken = false;  // No pager of the last claimant has accepted the page.
  REHOME_FIELDS(boxes, host, at, untaken)

  bool is_of(const BoxName& box) const { return std::ranges::count(boxes, box) > 0; }
};

struct Claims {
  static constexpr int64_t format = 1;
  std::map<std::string, Claim> claims;  // By cause.
  REHOME_FIELDS(claims)
};

// Another box may claim a cause if its last claimant is silent, or could not deliver the page.
bool is_free(const Claim& claim, const Silences& silences) {
  const auto silence = claim.boxes.empty() ? silences.end() : silences.find(claim.boxes.back());
  return claim.boxes.empty() || claim.untaken || (silence != silences.end() && silence->second.witnessed);
}

bool is_among(const std::vector<InstanceAlert>& alerts, const Finding& finding, const HostName& host) {
  const InstanceAlert& own = finding.alert;
  return std::ranges::any_of(alerts, [&](const InstanceAlert& each) {
    return each.host == host && each.move == own.move && each.alert.rule == own.alert.rule &&
           each.alert.occasion == own.alert.occasion;
  });
}

void drop_stale(Claims& all, const std::vector<Finding>& findings, Time now) {
  std::erase_if(all.claims, [&](const auto& each) {
    return now - each.second.at > kept_for && std::ranges::count(findings, each.first, &Finding::cause) == 0;
  });
}

// Claims each certain finding that is free. `untaken` lists the alerts that this box's pagers have not
// accepted. Returns the alerts of all findings that this box has claimed, now or earlier, so a crash between
// the claim and the page loses nothing.
Result<std::vector<InstanceAlert>> claim(Call& call, const std::vector<Finding>& findings,
                                         const Silences& silences,
                                         const std::vector<InstanceAlert>& untaken) {
  std::vector<InstanceAlert> own;
  if (findings.empty()) return own;
  const BoxName& box = call.box().name;
  const Time now = call.now();
  Claims standing;
  const auto add_claims = [&](const std::optional<Claims>& stored) -> Result<std::optional<Claims>> {
    standing = stored.value_or(Claims());
    const Value before = encode(standing);
    for (const Finding& finding : findings) {
      if (!finding.is_certain) continue;
      Claim& each =
          standing.claims.try_emplace(finding.cause, Claim{{}, finding.alert.host, now}).first->second;
      if (!each.is_of(box) && is_free(each, silences)) each.boxes.push_back(box);
      if (each.boxes.back() == box) each.untaken = is_among(untaken, finding, each.host);
    }
    if (encode(standing) == before) return std::nullopt;
    drop_stale(standing, findings, now);
    return standing;
  };
  TRY(swap_object<Claims>(call, keys::control(keys::watch_claims), add_claims));
  for (const Finding& finding : findings) {
    const auto found = standing.claims.find(finding.cause);
    if (found != standing.claims.end() && found->second.is_of(box))
      own.push_back({found->second.host, finding.alert.move, finding.alert.alert});
  }
  return own;
}

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "preparing": {"type": "string", "description": "How long a move may prepare with no usable round."},
    "closing": {"type": "string", "description": "How long a live move may take to close or to go back."}
  }
})";

struct Watcher {
  Limits limits;
  Mutex mutex;
  SilentBoxTracker tracker GUARDED_BY(mutex);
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

// Adds the findings that need the store to `findings`, and returns the alerts that this box should page
// about.
Result<std::vector<InstanceAlert>> check_with_store(Call& call, const WatchRequest& request,
                                                    std::vector<Finding> findings, WatchAnswer& answer) {
  const std::vector<Record>& records = request.records;
  auto& watcher = call.state<Watcher>();
  const Lock lock(watcher.mutex);
  const Silences silences = TRY(watcher.tracker.poll(call));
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

  // A box without a pager can only log, so it must not claim a page that another box could send.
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

Result<WatchAnswer> run_pass(Call& call, const WatchRequest& request) {
  const Limits limits{.release = request.release};
  const Time now = call.now();
  WatchAnswer answer;
  std::vector<Finding> overdue;
  // If the store cannot be reached to agree in, the source pages, since it knows that its app is down.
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
  const Result<std::vector<InstanceAlert>> own = check_with_store(call, request, overdue, answer);
  if (!own && (without_store.empty() || !call.check_not_cancelled())) return Failure(own.error());
  for (const InstanceAlert& alert : own ? *own : without_store) answer.alerts.push_back(alert);
  return answer;
}

sdk::Plugin describe() {
  Provider provider("watch");
  provider.config_schema(schema);
  provider.keep(start);
  provider.provide(hooks::watch, run_pass, {hooks::store_get, hooks::store_put, hooks::store_list},
                   {hooks::page});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::watch

REHOME_EXPORT_PLUGIN(rehome::watch::describe)
