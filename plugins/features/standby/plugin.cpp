// The standby plugin: sends a running instance to the data store at an interval, so that it can be relocated
// if its box dies. docs/standby.md describes the behaviour, and copier.h is the place to start reading.
#include "plugins/features/standby/copier.h"
#include "plugins/lib/transfer/evicted_copy.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/seals.h"

namespace rehome::standby {
namespace {

Result<EvictedCopy> evicted_copy_of(Call& call, const Key& key, const Record& record) {
  const Lane& cited = record.eviction.value().lane;
  // The holder's description says where it last found the data.
  return read_latest_evicted_copy(call, key, TRY(trusted_url(key, cited.store)), record.host, cited.id);
}

// An evicted instance's copy has all of its data, so no standby copy is newer.
Result<std::optional<StandbyCopy>> newest_copy(Call& call, const Key& key, const Record& record) {
  if (record.eviction) {
    EvictedCopy copy = TRY(evicted_copy_of(call, key, record));
    return StandbyCopy{record.host, copy.contents.sealer, copy.contents, std::move(copy.carry)};
  }
  return newest_of(TRY(standby_copies(call, key, record.host)), record.incarnation);
}

Result<MaybeStandby> find(Call& call, const Record& record) {
  const Key key = TRY(load_box_key(call.box()));
  if (const std::optional<Eviction>& eviction = record.eviction) {
    const EvictedCopy latest = TRY(evicted_copy_of(call, key, record));
    return MaybeStandby{StandbySummary{record.holder, eviction->generation, eviction->at, eviction->bytes,
                                       latest.contents.lane, std::nullopt, latest.revision}};
  }
  const std::optional<StandbyCopy> copy = TRY(newest_copy(call, key, record));
  if (!copy) return MaybeStandby();
  const Seal& contents = *copy->contents;
  return MaybeStandby{StandbySummary{copy->box, contents.generation, *contents.copied_at,
                                     contents.rounds.back().bytes, contents.lane, copy->stretched_interval}};
}

// standby.seal. Turns the newest standby copy into the seal of a relocation.
Result<RelocationSeal> seal(Call& call, const Record& record) {
  const Key key = TRY(load_box_key(call.box()));
  std::optional<StandbyCopy> copy = TRY(newest_copy(call, key, record));
  if (!record.move || !copy || copy->contents->copied_at != record.move->copied_at ||
      copy->contents->incarnation != record.incarnation)
    return failure(Code::conflict, "the standby copy of {} has changed just now, so its box is not dead",
                   record.host);
  const Move& move = *record.move;
  Seal& made = *copy->contents;
  if (const std::vector<Path>& torn = made.rounds.back().torn_files; !torn.empty())
    call.log(Level::warning,
             text("{}: these files were overwritten while they were copied, and may be torn: {}", record.host,
                  join(torn)));
  made.move = made.tombstone = move.id;
  made.generation = move.generation;
  made.sealer = move.source;
  made.target = move.target;
  // Store the carry beside the first round's segments, so that it is deleted with them.
  const ObjectAddress carry{
      TRY(trusted_url(key, made.lane.store)),
      text("{}{}/carry-{}.json.age", keys::lane(record.host, made.lane.id), made.rounds.front().id, move.id)};
  made.carry = TRY(put_carry(call, key, carry, copy->carry));
  const std::string bytes = seal_bytes(key, made);
  return RelocationSeal{sha256(TRY(publish_once(call, keys::seal(record.host, move.id), bytes)))};
}

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("standby");
  provider.keep([](const Setup&) { return std::make_shared<PluginState>(); });
  provider.provide(standby_send, update_copy,
                   {store_get, store_put, store_list, store_remove, registry_row, registry_timers,
                    runtime_environment, runtime_version, replica_send, archive_survey, archive_send},
                   {replica_unfollow, registry_build_copy, runtime_status});
  provider.provide(standby_find, find, {store_get, store_list});
  provider.provide(standby_seal, seal, {store_get, store_put, store_list});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::standby

REHOME_EXPORT_PLUGIN(rehome::standby::describe)
