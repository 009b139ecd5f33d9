#include "plugins/roles/landing/items.h"

#include <fcntl.h>

#include "plugins/lib/sqlite/sqlite_files.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/roles/landing/arriving_asleep.h"
#include "plugins/roles/landing/checks.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/stop_proof.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/lease.h"

namespace rehome::landing {
namespace {

ItemResult row_item(Call& call, const ItemInput& request) {
  const Record& record = request.record;
  const Instance& instance = request.instance;
  const std::string move = record.move.value().id.str();
  if (!instance.app.is_known()) {
    return failure(Code::invalid, "box {} does not know app {}; add it to `apps` there", call.box().name,
                   record.app);
  }
  const std::optional<Row> found = TRY(call.call(hooks::registry_row, {record.host})).row;
  if (found && !found->hold.empty() && found->hold != move) {
    return failure(Code::conflict, "the row is held by another operation, {}", found->hold);
  }
  const bool has_port_of_app =
      found && found->port >= instance.app.ports.first && found->port <= instance.app.ports.last;
  if (!found || found->hold != move || (!has_port_of_app && instance.app.ports.first != 0)) {
    EnsureRowRequest wanted{record.host,        record.app,   record.incarnation,
                            instance.app.ports, instance.dir, move};
    Result<Row> row = call.call(hooks::registry_ensure_row, wanted);
    // An instance that arrives asleep needs no port. For any other, `await_port` holds the cut up.
    if (failed_with(row, Code::conflict) && can_sleep_here(call, instance.app)) {
      wanted.ports = {};
      row = call.call(hooks::registry_ensure_row, wanted);
    }
    TRY(row);
  }
  TRY(fence(call, instance));
  TRY(make_room_for(instance));
  return {};
}

// Parks the files that SQLite would take for a part of the landed database. The test is the same as the
// archive's, so nothing that was sealed is parked.
Status park_sidecars(const Parking& parking, const Path& database) {
  for (const std::string_view suffix : sidecar_suffixes) {
    const std::string path = database.native() + std::string(suffix);
    if (has_sidecar_content(AT_FDCWD, path)) TRY(parking.park(path));
  }
  const Path litestream = database.parent_path() / text(".{}-litestream", database.filename());
  const std::optional<struct stat> found = TRY(inspect(litestream));
  return found && S_ISDIR(found->st_mode) ? parking.park(litestream) : Status();
}

// Returns which files must be shown to be unused. An offline move checks its items repeatedly, and once the
// directory has landed its databases are enough.
Result<ProvenFiles> files_to_prove(Call& call, const ItemInput& request) {
  const Journal<LandingEntries> made = TRY(open_landing_journal(call, request.record));
  if (!TRY(is_landed(*made))) return every_file;
  return database_paths(request.seal.value().rounds.back());
}

ItemResult warm_cache_item(Call& call, const ItemInput& request) {
  const Instance& instance = request.instance;
  TRY(require_stop(TRY(stop_what_survives(call, instance, TRY(files_to_prove(call, request))))));
  TRY(require_free_port(call, instance));

  const Parking parking = parking_for_obstacles(call, request);
  TRY(parking.park(instance.marker_file));
  TRY(finish_arriving(instance.dir));
  if (TRY(is_leaving(instance.dir))) TRY(parking.park(instance.dir));
  if (TRY(is_landed(*TRY(open_landing_journal(call, request.record))))) {
    for (const Database& database : request.seal.value().rounds.back().databases) {
      TRY(park_sidecars(parking, instance.dir / database.path));
    }
    return {};
  }
  if (const std::string why = why_no_landing(instance.dir); !why.empty()) {
    return failure(Code::invalid, "nothing can land at {}, as {}", instance.dir, why);
  }
  TRY(parking.park(instance.dir));
  return {};
}

// Makes a small file hold `wanted`, or be absent. Any other content is parked first.
Status land_file(Call& call, const ItemInput& request, const Path& file,
                 const std::optional<std::string>& wanted) {
  const Result<std::optional<std::string>> present = read_if_present(file);
  if (present && *present == wanted) return {};
  TRY(parking_for_obstacles(call, request).park(file));
  if (!wanted) return {};
  TRY(write_durably(file, *wanted));
  return call.fault_point("landing.file");
}

// Records the file as this move's work, so that a rollback may park it.
Status record_in_journal(Call& call, const ItemInput& request, const Path& file) {
  Journal<LandingEntries> journal = TRY(open_landing_journal(call, request.record));
  return TRY(record_own_file(*journal, file)) && journal.exists() ? journal.save("claimed") : Status();
}

ItemResult key_adoption_item(Call& call, const ItemInput& request) {
  const Key key = TRY(load_box_key(call.box()));
  TRY(land_file(call, request, request.instance.key_file,
                TRY(get_carry(call, key, request.seal.value())).minted_key));
  TRY(record_in_journal(call, request, request.instance.key_file));
  return {};
}

ItemResult lease_item(Call& call, const ItemInput& request) {
  const LeaseSlot slot(call, call.box(), request.record.host, &memory_of(call, request.record).lease);
  const Lease found = TRY(slot.read());
  if (found.state == LeaseState::tombstone) {
    if (found.move == request.record.move.value().id) {
      return failure(Code::conflict, "this move's own tombstone stands in place of the target's lease");
    }
    TRY(slot.lift_tombstone(found.move.value()));
  } else if (found.disk == request.disk) {
    // The lease is this box's own, from an earlier stay. The row is held and fenced, so no app runs under it.
    TRY(slot.give_up(request.disk));
  } else {
    TRY(require_not_live(slot, found));
  }
  return {};
}

ItemResult db_item(Call& call, const ItemInput& request) {
  return ItemAnswer{TRY(land_databases(call, request))};
}

Result<bool> has_sealed_env_file(const Key& key, const ItemInput& request) {
  return hash_env_file(key, TRY(read_env_files(request.instance))) == request.seal.value().env_file;
}

Status land_env_file(Call& call, const ItemInput& request) {
  const Key key = TRY(load_box_key(call.box()));
  const Instance& instance = request.instance;
  if (!has_sealed_env_file(key, request).value_or(false)) {
    const Carry carry = TRY(get_carry(call, key, *request.seal));
    TRY(land_file(call, request, instance.env_format_file, carry.env_format));
    TRY(land_file(call, request, instance.env_file, carry.env_file));
    if (!TRY(has_sealed_env_file(key, request)))
      return failure(Code::corrupt, "the carried env file does not have the sealed digest");
  }
  if (TRY(is_present(instance.env_format_file)))
    TRY(record_in_journal(call, request, instance.env_format_file));
  return record_in_journal(call, request, instance.env_file);
}

ItemResult files_item(Call& call, const ItemInput& request) {
  TRY(land_tree(call, request));
  TRY(land_env_file(call, request));
  return {};
}

ItemResult config_item(Call& call, const ItemInput& request) {
  const Record& record = request.record;
  const RenderRequest render{record.host, record.incarnation, request.instance.config_file,
                             record.move.value().id, false};
  Result<Nothing> rendered = call.call(hooks::settings_render, render);
  if (failed_with(rendered, Code::conflict)) {
    TRY(parking_for_obstacles(call, request).park(render.file));
    rendered = call.call(hooks::settings_render, render);
  }
  TRY(rendered);
  TRY(record_in_journal(call, request, render.file));
  return {};
}

ItemResult env_item(Call& call, const ItemInput& request) {
  const Key key = TRY(load_box_key(call.box()));
  if (!TRY(has_sealed_env_file(key, request)))
    return failure(Code::conflict, "the env file is not the source's");
  const LaunchEnvironment environment = TRY(call.call(hooks::runtime_environment, {request.instance}));
  if (hash_secret(key, instance_key_in(environment)) == request.seal->instance_key) return {};
  return failure(Code::conflict,
                 "the {} in effect here is not the source's; undo the setting that changed it, or abort",
                 instance_key_variable);
}

ItemResult env_pin_item(Call& call, const ItemInput& request) {
  const Key key = TRY(load_box_key(call.box()));
  const Seal& seal = request.seal.value();
  const LaunchEnvironment here = TRY(call.call(hooks::runtime_environment, {request.instance}));
  if (!call.is_wired(hooks::before_start))
    TRY(require_no_old_path(request.instance, here.variables, seal.dir));
  std::vector<std::string> exempt = seal.box_variables;
  // An evicted instance takes the current settings, as it would at a wake. Its dead box could not describe
  // them.
  if (request.record.move && request.record.move->from_eviction && call.is_wired(hooks::settings_read)) {
    for (const auto& [name, value] :
         TRY(call.call(hooks::settings_read, {seal.host, seal.incarnation})).variables)
      exempt.push_back(name);
  }
  TRY(require_same_variables(key, seal.environment, exempt, here));
  return {};
}

// Checks that a fact `holds`. If not, it calls `repair` and then checks again.
ItemResult ensure(const std::function<Result<bool>()>& holds, const std::function<Status()>& repair,
                  const char* what) {
  if (TRY(holds())) return {};
  TRY(repair());
  if (TRY(holds())) return {};
  return failure(Code::conflict, "the registry does not keep the sealed {}", what);
}

template <class Request, class Field>
ItemResult set_in_row(Call& call, const Seal& seal, const Hook<Request>& setter, Field Row::*field,
                      const Field& sealed, const char* what) {
  const auto holds = [&]() -> Result<bool> { return TRY(row_of(call, seal.host)).*field == sealed; };
  const auto repair = [&]() -> Status {
    TRY(call.call(setter, {seal.host, seal.move.str(), sealed}));
    return {};
  };
  return ensure(holds, repair, what);
}

ItemResult timers_item(Call& call, const ItemInput& request) {
  const Seal& seal = request.seal.value();
  const Key key = TRY(load_box_key(call.box()));
  const auto holds = [&]() -> Result<bool> {
    return hash_timers(key, TRY(call.call(hooks::registry_timers, {seal.host})).timers) == seal.timers;
  };
  const auto repair = [&]() -> Status {
    const std::vector<Timer> carried = TRY(get_carry(call, key, seal)).timers;
    if (hash_timers(key, carried) != seal.timers)
      return failure(Code::corrupt, "the carried timers are not the sealed ones");
    TRY(call.call(hooks::registry_load_timers, {seal.host, seal.move.str(), carried}));
    return {};
  };
  return ensure(holds, repair, "timers");
}

ItemResult next_due_item(Call& call, const ItemInput& request) {
  const Seal& seal = request.seal.value();
  return set_in_row(call, seal, hooks::registry_set_next_due, &Row::next_due, seal.next_due, "next due");
}

ItemResult replication_item(Call& call, const ItemInput& request) {
  const Seal& seal = request.seal.value();
  return set_in_row(call, seal, hooks::registry_set_replication, &Row::replication,
                    seal.row_replication(request.instance.app), "replication setting");
}

// Compares the sealed build with `here`, the one that this box would run.
ItemResult compare_builds(const ItemInput& request, const std::string& here, const char* remedy) {
  const std::string& sealed = request.seal.value().build;
  const Move& move = request.record.move.value();
  if (here == sealed)
    return ItemAnswer{here.empty() ? "the app has no `version` command, so no build is compared" : ""};
  if (move.allow_upgrade) {
    const std::string upgrade =
        text("from {} to {}, as {} allowed", named_build(sealed), named_build(here), move.requested_by);
    return ItemAnswer{.detail = "upgraded " + upgrade, .upgrade = upgrade};
  }
  return failure(Code::conflict,
                 "the source ran {}, and this box would run {}; {}, or abort and move with --allow-upgrade",
                 named_build(sealed), named_build(here), remedy);
}

// The release item for an app with `builds`.
ItemResult release_published(Call& call, const ItemInput& request) {
  const Seal& seal = request.seal.value();
  ArrivalRequest arrival{request.record, request.instance, {seal.build_state, seal.published_build}};
  const Expectation here = TRY(call.call(hooks::builds_expect, arrival));
  const ItemAnswer answer = TRY(compare_builds(request, here.build ? here.build->version.str() : "",
                                               "if that was promoted during the move, move again"));
  if (here.link && here.link != here.path) {
    return failure(Code::conflict,
                   "a live link from an earlier stay names {}, and not {}; remove {} on box {}, or abort",
                   *here.link, here.path, Disk(call.box().data_dir).live_link(request.record.host),
                   call.box().name);
  }
  arrival.carried.build = here.build;
  if (!request.ahead) TRY(call.call(hooks::builds_adopt, arrival));
  return answer;
}

ItemResult release_item(Call& call, const ItemInput& request) {
  if (request.instance.app.builds) return release_published(call, request);
  const Result<BuildName> found = call.call(hooks::runtime_version, {request.instance});
  // The app's `version` command may need the directory, which has not landed yet.
  if (!found && request.ahead) return {};
  return compare_builds(request, TRY(found).build, "install the same build here");
}

// Provides `hook` with the function `check`. `needs` and `can_use` are the hooks that the function calls.
void provide_item(Provider& provider, const ItemHook& hook, ItemResult (*check)(Call&, const ItemInput&),
                  const Provider::Hooks& needs, const Provider::Hooks& can_use = {}) {
  const auto handle = [&hook, check](Call& call, const ItemRequest& request) -> ItemResult {
    const auto check_with = [&](const std::optional<Seal>& seal) {
      return check(call, {request.record, request.instance, request.disk, seal, request.ahead, request.base,
                          request.seed});
    };
    if (!request.record.move) return check_with(request.seal);
    const auto lock = TRY(call.state<LandingState>().moves.try_lock(request.record.host));
    SealCache& cache = memory_of(call, request.record).seal_cache;
    cache.add_reader(hook);
    return check_with(cache.seal_for(request));
  };
  provider.provide(hook, handle, needs, can_use);
}

}  // namespace

void provide_items(Provider& provider) {
  using namespace hooks;
  provide_item(provider, landing_row, row_item,
               {registry_row, registry_ensure_row, runtime_status, runtime_fence});
  provide_item(provider, landing_warm_cache, warm_cache_item, {runtime_stop, runtime_stop_evidence},
               {replica_readers});
  provide_item(provider, landing_key_adoption, key_adoption_item, {store_get});
  provide_item(provider, landing_lease, lease_item, {store_get, store_put});
  provide_item(provider, landing_db, db_item, {store_list, replica_apply, replica_digest, replica_verify},
               {archive_apply, archive_assemble, archive_digest});
  provide_item(provider, landing_files, files_item,
               {store_get, replica_apply, replica_digest, replica_verify, archive_apply, archive_assemble,
                archive_digest});
  provide_item(provider, landing_config, config_item, {settings_render});
  provide_item(provider, landing_env, env_item, {runtime_environment});
  provide_item(provider, landing_env_pin, env_pin_item, {runtime_environment}, {before_start, settings_read});
  provide_item(provider, landing_timers, timers_item, {store_get, registry_timers, registry_load_timers});
  provide_item(provider, landing_next_due, next_due_item, {registry_row, registry_set_next_due});
  provide_item(provider, landing_replication, replication_item, {registry_row, registry_set_replication});
  provide_item(provider, landing_release, release_item, {runtime_version}, {builds_expect, builds_adopt});
}

Parking parking_for_obstacles(Call& call, const ItemInput& request) {
  return {call, Disk(call.box().data_dir), request.instance,
          text("{}-found", request.record.move.value().id)};
}

Result<Row> row_of(Call& call, const HostName& host) {
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {host})).row;
  if (!row) return waiting(Code::not_found, "the registry has no row for {}", host);
  return *row;
}

}  // namespace rehome::landing
