#include "plugins/roles/landing/checks.h"

#include <algorithm>
#include <set>

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/launch_texts.h"
#include "sdk/internal/box/rows.h"
#include "sdk/internal/box/stop_proof.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/schedule/cron.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/lease.h"

namespace rehome::landing {
namespace {

template <class Hash>
std::set<std::string> differing_names(const std::map<std::string, Hash>& one,
                                      const std::map<std::string, Hash>& other) {
  std::set<std::string> names;
  for (const auto& [name, hash] : one) {
    if (!other.contains(name) || other.at(name) != hash) names.insert(name);
  }
  for (const auto& [name, hash] : other) {
    if (!one.contains(name)) names.insert(name);
  }
  return names;
}

Status check_time_zones(const SourceFacts& source) {
  for (const std::string& zone : source.time_zones) {
    if (check_time_zone(zone)) continue;
    return failure(Code::invalid,
                   "a cron timer needs the time zone {}; install or upgrade tzdata on the target", zone);
  }
  return {};
}

class TargetChecks {
 public:
  TargetChecks(Call& call, const CheckRequest& request)
      : call_(call), request_(request), move_(request.record.move.value()), instance_(request.instance) {}

  // The only check that the items of a live move do not repeat with each round.
  Check of_runtime() {
    return {"runtime", [this] { return check_runtime(); }};
  }

  std::vector<Check> all() {
    std::vector<Check> checks{
        of_runtime(),
        {items::warm_cache.id, [this] { return check_place_is_free(); }},
        {items::lease.id, [this] { return check_lease(); }},
        {"store", [this] { return check_return_store(); }},
        {"route",
         [this] { return call_.state<LandingState>().routes.check(call_, request_.record, instance_); }}};
    if (!request_.source) return checks;
    const SourceFacts& source = *request_.source;
    checks.push_back({"room", [&] { return check_room(source.survey); }});
    checks.push_back({"permissions", [&] { return check_permissions(source.survey); }});
    checks.push_back({items::env_pin.id, [&] { return check_variables(source); }});
    checks.push_back({items::release.id, [&] { return check_build(source); }});
    checks.push_back({items::timers.id, [&] { return check_time_zones(source); }});
    checks.push_back({"service", [&] { return compare_parts(source); }});
    std::set<std::string> extras(source.items.begin(), source.items.end());
    extras.insert(instance_.app.items.begin(), instance_.app.items.end());
    for (const std::string& name : extras) {
      checks.push_back({name, [&, name] {
                          const bool is_on_source = std::ranges::count(source.items, name) > 0;
                          return require_declared(call_, instance_, name, is_on_source, move_.source);
                        }});
    }
    return checks;
  }

  Result<CheckAnswer> run(const std::vector<Check>& checks) {
    std::vector<Item> unmet = run_checks(call_, instance_.host, checks);
    if (!unmet.empty()) TRY(drop_stubbed(unmet));
    return CheckAnswer{.unmet = std::move(unmet), .notes = notes_};
  }

 private:
  // Stubbing an item to `ok` also switches off the check that predicts it.
  Status drop_stubbed(std::vector<Item>& unmet) const {
    const FleetEntry own = TRY(read_fleet_entry(call_, call_.box().name)).value_or(FleetEntry());
    for (const FleetStub& wired : own.stubs) {
      std::erase_if(unmet, [&](const Item& item) {
        return wired.stub.answer == Outcome::ok && wired.stub.hook == "landing." + item.id;
      });
    }
    return {};
  }

  Status check_runtime() const {
    const std::string why = TRY(why_cannot_start(call_, instance_));
    return why.empty() ? Status() : failure(Code::invalid, "{}", why);
  }

  // Returns the port of the instance's row, or else the one that a new row would get.
  Result<int64_t> likely_port() const {
    const PortRange& range = instance_.app.ports;
    const std::optional<Row> own = TRY(call_.call(hooks::registry_row, {instance_.host})).row;
    const int64_t own_port = own ? own->port : 0;
    if ((own_port >= range.first && own_port <= range.last) || (own && own->hold == move_.id.str()))
      return own_port;
    std::set<int64_t> taken;
    TRY(for_each_row(call_, [&](const Row& row) {
      if (row.host != instance_.host) taken.insert(row.port);
    }));
    int64_t port = range.first;
    while (port < range.last && taken.contains(port)) ++port;
    // Where instances sleep, one of them gives up its port.
    return taken.contains(port) && instance_.app.sleep ? 0 : port;
  }

  // An earlier copy of the app that still runs here is no obstacle, since the move stops it.
  Status check_place_is_free() const {
    StopEvidence evidence = TRY(stop_evidence(call_, instance_, every_file));
    const bool runs_here = !std::exchange(evidence.survivors, {}).empty();
    TRY(require_stop(evidence));
    if (runs_here) return {};
    Instance placed = instance_;
    placed.port = TRY(likely_port());
    return require_free_port(call_, placed);
  }

  Status check_lease() const {
    const LeaseSlot slot(call_, call_.box(), instance_.host);
    const Lease found = TRY(slot.read());
    if (found.state == LeaseState::tombstone || found.disk == request_.disk) return {};
    return require_not_live(slot, found);
  }

  // A rollback would send its writes to the source's data store, and the app would be down until it had.
  Status check_return_store() const {
    if (move_.mode != Mode::live || !move_.source_store || *move_.source_store == move_.lane.store) return {};
    return check_reach(call_, call_.box(), move_.id, *move_.source_store, move_.source);
  }

  // Skipped once staging has begun, since that has already used an unknown part of the space.
  Status check_room(const Survey& survey) const {
    const std::vector<std::string> begun =
        TRY(Disk(call_.box().data_dir).operations_of(instance_.host, hooks::landing.name));
    if (std::ranges::count(begun, move_.lane.id.str()) > 0) return {};
    return require_room(instance_.dir, survey.bytes, call_.box().reserve_bytes);
  }

  Status check_permissions(const Survey& survey) {
    if (!call_.is_wired(hooks::archive_check_permissions)) return {};
    const OwnerChanges changes = TRY(call_.call(hooks::archive_check_permissions,
                                                {instance_.dir, instance_.app.user, survey.permissions}));
    notes_.insert(notes_.end(), changes.notes.begin(), changes.notes.end());
    return {};
  }

  Status check_variables(const SourceFacts& source) const {
    if (!call_.is_wired(hooks::runtime_environment)) return {};
    LaunchEnvironment here = TRY(call_.call(hooks::runtime_environment, {without_own_variables(instance_)}));
    TRY(require_same_variables(TRY(load_box_key(call_.box())), source.environment, source.exempt_variables,
                               here));
    if (call_.is_wired(hooks::before_start)) return {};
    for (const std::string& name : source.exempt_variables) here.variables.erase(name);
    here.variables.insert(source.variables.begin(), source.variables.end());
    return require_no_old_path(instance_, here.variables, source.dir);
  }

  // A published build is not compared here, because it is chosen and installed during the move.
  Status check_build(const SourceFacts& source) {
    if (instance_.app.builds || (instance_.app.version.empty() && source.build.empty())) return {};
    const Result<BuildName> here = call_.call(hooks::runtime_version, {instance_});
    if (!here) {
      notes_.push_back(text("the builds are compared only once the data has landed, because without it {}",
                            here.error().reason));
      return {};
    }
    if (here->build == source.build) return {};
    const std::string difference =
        text("the source runs {}, and box {} would run {}", named_build(source.build), call_.box().name,
             named_build(here->build));
    if (!move_.allow_upgrade) {
      return failure(Code::conflict, "{}; install the same build there, or move with --allow-upgrade",
                     difference);
    }
    notes_.push_back(difference);
    return {};
  }

  // Two boxes may have reasons for different configs, so only another program blocks the move.
  Status compare_parts(const SourceFacts& source) {
    const std::map<std::string, std::string> here = TRY(parts_of(call_, instance_));
    if (here.empty() || source.parts.empty()) return {};
    const std::set<std::string> differing = differing_names(source.parts, here);
    for (const std::string& name : differing) {
      const bool is_on_both = here.contains(name) && source.parts.contains(name);
      notes_.push_back(
          is_on_both ? text("{} differs between the boxes", name)
                     : text("only box {} has {}", here.contains(name) ? move_.target : move_.source, name));
    }
    if (!differing.contains(program_part) || move_.allow_upgrade) return {};
    return failure(Code::conflict,
                   "box {} has another version of the service's program; install the same build there, or "
                   "move with --allow-upgrade",
                   move_.target);
  }

  Call& call_;
  const CheckRequest& request_;
  const Move& move_;
  const Instance& instance_;
  std::vector<std::string> notes_;
};

}  // namespace

Result<CheckAnswer> check(Call& call, const CheckRequest& request) {
  TargetChecks checks(call, request);
  return checks.run(checks.all());
}

Result<PreStopResult> check_before_stop(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  const bool has_passed = request.stored_report && request.stored_report->findings.checked.value_or(false);
  const bool items_take_over = has_passed && record.move.value().mode == Mode::live;
  CheckRequest asked{record, request.instance, request.disk};
  if (!items_take_over) asked.source = TRY(get_source_facts(call, record));
  TargetChecks checks(call, asked);
  const CheckAnswer answer =
      TRY(checks.run(items_take_over ? std::vector{checks.of_runtime()} : checks.all()));
  return PreStopResult{answer.unmet, answer.unmet.empty() && (items_take_over || asked.source)};
}

Status require_free_port(Context& context, const Instance& instance) {
  if (instance.port == 0 || !instance.app.runtime.empty() || !instance.app.health.command.empty()) return {};
  if (!is_port_taken(instance.port)) return {};
  // A router that stands in for this instance gives the port back before the start.
  if (context.is_wired(hooks::route_status)) {
    for (const HostPort& taken : TRY(context.call(hooks::route_status, {})).stand_ins) {
      if (taken.host == instance.host && taken.port == instance.port) return {};
    }
  }
  return waiting(Code::conflict,
                 "another process has the app's port, {}; end it, or give the app another `port`",
                 instance.port);
}

Status require_not_live(const LeaseSlot& slot, const Lease& found) {
  if (!TRY(slot.is_live(found))) return {};
  return waiting(Code::conflict, "box {} has a live lease here; it ends when that box falls silent",
                 found.box);
}

Status require_same_variables(const Key& key, const std::map<std::string, Digest>& source,
                              const std::vector<std::string>& exempt, const LaunchEnvironment& here) {
  std::set<std::string> differing = differing_names(source, hash_variables(key, here.variables));
  for (const std::string& name : exempt) differing.erase(name);
  for (const std::string& name : here.box_variables) differing.erase(name);
  if (differing.empty()) return {};
  return failure(
      Code::conflict,
      "these variables differ from the source's: {}; make the app's `env` and the settings the same as "
      "there, or list them under `box_env`",
      join(differing));
}

Status require_no_old_path(const Instance& instance, const Variables& variables, const Path& source_dir) {
  if (source_dir.empty() || is_within(instance.dir, resolve_last_symlink(source_dir))) return {};
  const std::string origin =
      first_mention_of(launch_texts(instance.app, variables), source_dir, instance.app.outside);
  if (origin.empty()) return {};
  return failure(
      Code::conflict,
      "{} names the source's directory, {}, and here the data is in {}; use a relative path or {{dir}}, "
      "or give the app the same `dir` on both boxes",
      origin, source_dir, instance.dir);
}

Status require_declared(const Call& call, const Instance& instance, const std::string& name,
                        bool is_on_source, const BoxName& source) {
  if (is_on_source && std::ranges::count(instance.app.items, name) > 0) return {};
  return failure(Code::invalid, "box {} does not declare this item, {}; both boxes must, under `items`",
                 is_on_source ? call.box().name : source, name);
}

std::string named_build(const std::string& build) {
  return build.empty() ? "no named build" : text("'{}'", build);
}

}  // namespace rehome::landing
