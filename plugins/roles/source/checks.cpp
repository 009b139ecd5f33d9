#include "plugins/roles/source/checks.h"

#include <algorithm>
#include <set>

#include "plugins/lib/process/write_permission.h"
#include "plugins/lib/role/findings.h"
#include "plugins/lib/role/route_checks.h"
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/transfer/carry.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/launch_texts.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome::source {

std::vector<Check> SourceChecks::of_data() {
  return {{"rollback", [this] { return check_rollback_can_land(); }},
          {items::archive.id, [this] { return survey_directory(); }},
          {"outside-paths", [this] { return check_outside_use(); }},
          {items::timers.id, [this] { return check_cron_timers(); }},
          {"route", [this] { return call_.state<RouteChecks>().check(call_, record_, instance_); }}};
}

std::vector<Check> SourceChecks::of_launch() {
  return {
      {"store", [this] { return check_reach(call_, call_.box(), move_.id, move_.lane.store, move_.target); }},
      {"launch", [this] { return describe_launch(); }},
      {items::config.id, [this] { return check_settings(); }},
      {items::carry.id, [this] { return check_item_seals(); }}};
}

std::optional<SourceFacts> SourceChecks::facts() const {
  return is_surveyed_ && is_described_ ? std::optional(facts_) : std::nullopt;
}

Status SourceChecks::check_rollback_can_land() const {
  const std::string why = move_.mode == Mode::live ? why_no_landing(instance_.dir) : "";
  if (why.empty()) return {};
  return failure(Code::invalid, "a rollback could not land at {}, as {}; move with --offline", instance_.dir,
                 why);
}

// The target checks the time zones itself, if it knows cron timers at all.
Status SourceChecks::check_cron_timers() {
  const Result<Timers> found = call_.call(hooks::registry_timers, {record_.host});
  if (failed_with(found, Code::not_found)) return {};
  std::set<std::string> zones;
  for (const Timer& timer : TRY(found).timers) {
    if (!timer.cron.empty()) zones.insert(timer.time_zone);
  }
  facts_.time_zones.assign(zones.begin(), zones.end());
  if (zones.empty()) return {};
  const std::optional<FleetEntry> target = TRY(read_fleet_entry(call_, move_.target));
  if (!target || target->fires_cron_timers) return {};
  return failure(Code::invalid, "box {} runs rehome {}, which cannot fire a cron timer; upgrade it",
                 move_.target, target->version);
}

Status SourceChecks::survey_directory() {
  TRY(check_is_fit_to_move(instance_, call_.box().name, record_.incarnation, move_.generation));
  facts_.survey = TRY(call_.call(hooks::archive_survey, {instance_.dir, instance_.app.selection}));
  is_surveyed_ = true;
  for (const Note& note : facts_.survey.notes)
    left_.push_back({call_.box().name, instance_.dir / note.path, note.reason});
  return {};
}

Status SourceChecks::check_outside_use() {
  if (!call_.is_wired(hooks::runtime_outside_databases)) return {};
  Result<OutsideDatabases> found = call_.call(hooks::runtime_outside_databases, {instance_});
  if (!found && found.error().outcome != Outcome::fail)
    found.error().reason.insert(0, "what the app uses outside its directory cannot be found out: ");
  const OutsideDatabases used = TRY(std::move(found));
  for (const OutsidePath& other : used.others)
    left_.push_back({call_.box().name, other.path, other.evidence});
  if (!used.paths.empty()) {
    return failure(Code::conflict,
                   "the app uses the database {}, outside its directory, and that would stay behind; move it "
                   "in, or list it under the app's `outside`",
                   escape_controls(join(used.paths)));
  }
  const std::vector<Path>& databases = facts_.survey.databases;
  used_databases_ = used.inside;
  std::erase_if(used_databases_,
                [&](const UsedDatabase& each) { return std::ranges::count(databases, each.path) == 0; });
  // An app that sleeps, or has had no request yet, may have no database open. It will need one of those in
  // its directory.
  if (used_databases_.empty() &&
      (is_asleep(call_, record_) || TRY(call_.call(hooks::runtime_status, {instance_})).running)) {
    constexpr size_t most_named = 100;
    for (const Path& database : databases) {
      if (used_databases_.size() < most_named) used_databases_.push_back({database});
    }
  }
  for (UsedDatabase& each : used_databases_)
    each.writer = writer_of(used.identities, instance_.dir, each.path);
  return {};
}

Result<StopEvidence> SourceChecks::obstacles() const {
  const StopEvidence evidence = TRY(stop_evidence(call_, instance_, facts_.survey.databases));
  TRY(require_no_blind_spot(evidence));
  return StopEvidence{.strays = evidence.strays, .open_files = evidence.open_files};
}

Status SourceChecks::describe_launch() {
  facts_.dir = instance_.dir;
  facts_.items = instance_.app.items;
  facts_.parts = TRY(parts_of(call_, instance_));
  if (!instance_.app.version.empty())
    facts_.build = TRY(call_.call(hooks::runtime_version, {instance_})).build;
  TRY(describe_variables());
  is_described_ = true;
  return {};
}

// The instance's own variables move with it, so only those that a config decides can differ on the target.
Status SourceChecks::describe_variables() {
  const LaunchEnvironment configured =
      TRY(call_.call(hooks::runtime_environment, {without_own_variables(instance_)}));
  facts_.environment = hash_variables(TRY(load_box_key(call_.box())), configured.variables);
  facts_.exempt_variables = configured.box_variables;

  Instance unconfigured = instance_;
  unconfigured.app.env.clear();
  for (const auto& [name, value] : TRY(call_.call(hooks::runtime_environment, {unconfigured})).variables) {
    facts_.exempt_variables.push_back(name);
    // A placeholder in the app's `env` wins over the instance's own value.
    const auto pattern = instance_.app.env.find(name);
    const bool may_lose =
        pattern != instance_.app.env.end() && pattern->second.find('{') != std::string::npos;
    if (!may_lose && !first_mention_of({{name, value}}, instance_.dir, {}).empty())
      facts_.variables[name] = value;
  }
  return {};
}

Status SourceChecks::check_settings() const {
  if (call_.is_wired(hooks::settings_read))
    TRY(call_.call(hooks::settings_read, {record_.host, record_.incarnation}));
  return {};
}

Status SourceChecks::check_item_seals() const {
  const MoveMoment moment = moment_of(record_, instance_, call_.box().name);
  for (const std::string& item : instance_.app.items) TRY(seal_extra_item(call_, item, moment));
  return {};
}

Result<CheckAnswer> check(Call& call, const CheckRequest& request) {
  SourceChecks checks(call, request.record, request.instance);
  std::vector<Check> all = checks.of_data();
  all.push_back({"strays", [&] { return checks.obstacles().and_then(require_stop); }});
  for (Check& each : checks.of_launch()) all.push_back(std::move(each));

  CheckAnswer answer;
  answer.unmet = run_checks(call, request.record.host, all);
  answer.left = checks.left();
  answer.source = checks.facts();
  // This is only a note, since a move may be the way off a broken box.
  if (const std::string why = why_cannot_start(call, request.instance).value_or(""); !why.empty())
    answer.notes.push_back("if the move goes back, the app will not start here: " + why);
  return answer;
}

}  // namespace rehome::source
