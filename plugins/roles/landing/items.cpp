// The items about how the app will be launched: key-adoption, config, env and env-pin.
#include "plugins/roles/landing/items.h"

#include <fcntl.h>

#include <set>

#include "plugins/lib/role/findings.h"
#include "plugins/lib/sqlite/sidecar_content.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/box_key.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/launch_texts.h"
#include "sdk/internal/os/ports.h"
#include "sdk/internal/store/lease.h"

namespace rehome::landing {
namespace {

// SQLite would take any of these for a part of the landed database. The rule is the archive's, so nothing
// that was sealed is parked.
Status park_sidecars(const Parking& parking, const Path& database) {
  for (const std::string_view suffix : sidecar_suffixes) {
    const std::string path = database.native() + std::string(suffix);
    if (has_sidecar_content(AT_FDCWD, path)) TRY(parking.park(path));
  }
  const Path litestream = database.parent_path() / text(".{}-litestream", database.filename());
  const std::optional<struct stat> found = TRY(inspect(litestream));
  return found && S_ISDIR(found->st_mode) ? parking.park(litestream) : Status();
}

// Each pass of an offline move comes here again, and then finds the landed directory.
Result<ProvenFiles> files_to_prove(Call& call, const ItemRequest& request) {
  const Journal<LandingEntries> made =
      TRY(open_landing_journal(call, request.instance.host, request.record.move.value().id.str()));
  if (!TRY(is_landed(*made))) return every_file;
  return database_paths(request.seal.value().rounds.back());
}

// Makes a small file hold `wanted`, or be absent. What it held before is parked.
Status land_file(Call& call, const ItemRequest& request, const Path& file,
                 const std::optional<std::string>& wanted) {
  const Result<std::optional<std::string>> present = read_if_present(file);
  if (present && *present == wanted) return {};
  TRY(parking_for_obstacles(call, request).park(file));
  if (!wanted) return {};
  TRY(write_durably(file, *wanted));
  return call.fault_point("landing.file");
}

Status record_in_journal(Call& call, const ItemRequest& request, const Path& file) {
  Journal<LandingEntries> journal =
      TRY(open_landing_journal(call, request.record.host, request.record.move.value().id.str()));
  return TRY(record_own_file(*journal, file)) && journal.exists() ? journal.save("claimed") : Status();
}

Result<bool> has_sealed_env_file(const Key& key, const ItemRequest& request) {
  return hash_env_file(key, TRY(read_env_files(request.instance))) == request.seal.value().env_file;
}

std::set<std::string> differing_names(const std::map<std::string, Digest>& one,
                                      const std::map<std::string, Digest>& other) {
  std::set<std::string> names;
  for (const auto& [name, hash] : one) {
    if (!other.contains(name) || other.at(name) != hash) names.insert(name);
  }
  for (const auto& [name, hash] : other) {
    if (!one.contains(name)) names.insert(name);
  }
  return names;
}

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

ItemResult compare(const ItemRequest& request, const std::string& here, const char* remedy) {
  const std::string& sealed = request.seal.value().build;
  const Move& move = request.record.move.value();
  if (here == sealed)
    return ItemAnswer{here.empty() ? "the app has no `version` command, so no build is compared" : ""};
  if (move.allow_upgrade) {
    return ItemAnswer{text("{}from {} to {}, as {} allowed", upgrade_mark, named_build(sealed),
                           named_build(here), move.requested_by)};
  }
  return failure(Code::conflict,
                 "the source ran {}, and this box would run {}; {}, or abort and move with --allow-upgrade",
                 named_build(sealed), named_build(here), remedy);
}

ItemResult release_published(Call& call, const ItemRequest& request) {
  const Seal& seal = request.seal.value();
  ArrivalRequest arrival{request.record, request.instance, {seal.build_state, seal.published_build}};
  const Expectation here = TRY(call.call(hooks::builds_expect, arrival));
  const ItemAnswer answer = TRY(compare(request, here.build ? here.build->version.str() : "",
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

}  // namespace

// Otherwise this would come to light only after open. An app with a runtime or a health command of its own
// may be behind a proxy.
Status require_free_port(const Instance& instance) {
  if (instance.port == 0 || !instance.app.runtime.empty() || !instance.app.health.command.empty()) return {};
  if (!is_port_taken(instance.port)) return {};
  return waiting(Code::conflict,
                 "another process has the app's port, {}; end it, or give the app another `port`",
                 instance.port);
}

Status require_not_live(const LeaseSlot& slot, const Lease& found) {
  if (!TRY(slot.is_live(found))) return {};
  return waiting(Code::conflict, "box {} has a live lease here; it ends when that box falls silent",
                 found.box);
}

ItemResult row(Call& call, const ItemRequest& request) {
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
    TRY(call.call(hooks::registry_ensure_row,
                  {record.host, record.app, record.incarnation, instance.app.ports, instance.dir, move}));
  }
  TRY(fence(call, instance));
  TRY(make_room_for(instance));
  return {};
}

ItemResult warm_cache(Call& call, const ItemRequest& request) {
  const Instance& instance = request.instance;
  TRY(require_stop(TRY(stop_what_survives(call, instance, TRY(files_to_prove(call, request))))));
  TRY(require_free_port(instance));

  const Parking parking = parking_for_obstacles(call, request);
  TRY(parking.park(instance.marker_file));
  TRY(finish_arriving(instance.dir));
  if (TRY(is_leaving(instance.dir))) TRY(parking.park(instance.dir));
  if (TRY(is_landed(*TRY(open_landing_journal(call, instance.host, request.record.move.value().id.str()))))) {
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

ItemResult lease(Call& call, const ItemRequest& request) {
  const LeaseSlot slot(call, call.box(), request.record.host, &memory_of(call, request.record).lease);
  const Lease found = TRY(slot.read());
  if (found.state == LeaseState::tombstone) {
    if (found.move == request.record.move.value().id) {
      return failure(Code::conflict, "this move's own tombstone stands in place of the target's lease");
    }
    TRY(slot.lift_tombstone(found.move.value()));
  } else if (found.disk == request.disk) {
    // This box's own, from an earlier stay. Its row is held and fenced, so nothing runs under it.
    TRY(slot.give_up(request.disk));
  } else {
    TRY(require_not_live(slot, found));
  }
  return {};
}

Status land_env_file(Call& call, const ItemRequest& request) {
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

ItemResult key_adoption(Call& call, const ItemRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  TRY(land_file(call, request, request.instance.key_file,
                TRY(get_carry(call, key, request.seal.value())).minted_key));
  TRY(record_in_journal(call, request, request.instance.key_file));
  return {};
}

ItemResult config(Call& call, const ItemRequest& request) {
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

ItemResult env(Call& call, const ItemRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  if (!TRY(has_sealed_env_file(key, request)))
    return failure(Code::conflict, "the env file is not the source's");
  const LaunchEnvironment environment = TRY(call.call(hooks::runtime_environment, {request.instance}));
  if (hash_secret(key, instance_key_in(environment)) == request.seal->instance_key) return {};
  return failure(Code::conflict,
                 "the {} in effect here is not the source's; undo the setting that changed it, or abort",
                 instance_key_variable);
}

ItemResult env_pin(Call& call, const ItemRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  const Seal& seal = request.seal.value();
  const LaunchEnvironment here = TRY(call.call(hooks::runtime_environment, {request.instance}));
  if (!call.is_wired(hooks::before_start))
    TRY(require_no_old_path(request.instance, here.variables, seal.dir));
  TRY(require_same_variables(key, seal.environment, seal.box_variables, here));
  return {};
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

ItemResult timers(Call& call, const ItemRequest& request) {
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

ItemResult next_due(Call& call, const ItemRequest& request) {
  const Seal& seal = request.seal.value();
  return set_in_row(call, seal, hooks::registry_set_next_due, &Row::next_due, seal.next_due, "next due");
}

ItemResult replication(Call& call, const ItemRequest& request) {
  const Seal& seal = request.seal.value();
  return set_in_row(call, seal, hooks::registry_set_replication, &Row::replication, seal.replication,
                    "replication setting");
}

std::string named_build(const std::string& build) {
  return build.empty() ? "no named build" : text("'{}'", build);
}

ItemResult release(Call& call, const ItemRequest& request) {
  if (request.instance.app.builds) return release_published(call, request);
  const Result<BuildName> found = call.call(hooks::runtime_version, {request.instance});
  // The command may need the directory, which has not landed yet.
  if (!found && request.ahead) return {};
  return compare(request, TRY(found).build, "install the same build here");
}

Parking parking_for_obstacles(Call& call, const ItemRequest& request) {
  return {call, Disk(call.box().data_dir), request.instance,
          text("{}-found", request.record.move.value().id)};
}

Status require_no_old_path(const Instance& instance, const Variables& variables, const Path& source_dir) {
  if (source_dir.empty() || is_within(instance.dir, behind_symlinks(source_dir))) return {};
  const std::string origin =
      origin_naming(launch_texts(instance.app, variables), source_dir, instance.app.outside);
  if (origin.empty()) return {};
  return failure(
      Code::conflict,
      "{} names the source's directory, {}, and here the data is in {}; use a relative path or {{dir}}, "
      "or give the app the same `dir` on both boxes",
      origin, source_dir, instance.dir);
}

Status call_before_start(Call& call, const Record& record, const Instance& instance, const Path& source_dir) {
  if (!call.is_wired(hooks::before_start)) return {};
  TRY(call.call(hooks::before_start, moment_of(record, instance, call.box().name)));
  return require_no_old_path(instance, TRY(call.call(hooks::runtime_environment, {instance})).variables,
                             source_dir);
}

Result<Row> row_of(Call& call, const HostName& host) {
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {host})).row;
  if (!row) return waiting(Code::not_found, "the registry has no row for {}", host);
  return *row;
}

}  // namespace rehome::landing
