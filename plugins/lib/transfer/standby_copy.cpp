#include "plugins/lib/transfer/standby_copy.h"

#include <algorithm>

#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

constexpr std::string_view standby_purpose = "standby";

std::string lane_prefix(int64_t generation) {
  return text("{}standby-{}-", name_kinds::Lane::prefix, generation);
}

Status describe_executed_build(Call& call, const Instance& instance, Seal& seal) {
  if (!instance.app.builds) {
    seal.build = TRY(call.call(hooks::runtime_version, {instance})).build;
    return {};
  }
  const std::optional<BuildCopy> copy = TRY(call.call(hooks::registry_build_copy, {instance.host})).copy;
  if (!copy) return {};
  seal.build_state = copy->state;
  seal.published_build = copy->state.arrived_with ? copy->state.arrived_with : copy->state.executed;
  if (seal.published_build) seal.build = seal.published_build->version.str();
  return {};
}

}  // namespace

Seal begin_copy_seal(const Call& call, const PlacedInstance& placed, const Lane& lane) {
  const auto& [record, instance] = placed;
  const BoxName& box = call.box().name;
  // The lane's id and this box stand in for the move and the target that a relocation will have.
  const MoveId stand_in = MoveId::parse(lane.id.str()).value();
  Seal seal{record.account,    record.app, record.host, record.incarnation, stand_in,
            record.generation, box,        box,         stand_in,           lane};
  seal.selection = instance.app.selection;
  seal.dir = instance.dir;
  return seal;
}

Result<Carry> describe_all_but_data(Call& call, const Key& key, const Instance& instance, Seal& seal) {
  const BoxName& box = call.box().name;
  const MoveMoment moment{seal.host, seal.app, seal.move,    Mode::offline, box,
                          box,       box,      instance.dir, instance.port};
  Carry carry = TRY(gather_carry(call, key, instance, moment, seal));
  TRY(describe_carry(call, key, carry, seal));
  seal.app_replication = instance.app.replication;
  TRY(describe_environment(call, key, instance, seal));
  // An instance's first start mints its key. A copy that cited a key which it does not carry could never
  // land.
  if (!carry.minted_key) {
    carry.minted_key = TRY(read_if_present(instance.key_file));
    if (carry.minted_key) TRY(describe_environment(call, key, instance, seal));
  }
  TRY(describe_executed_build(call, instance, seal));
  return carry;
}

Result<StandbySlot> StandbySlot::read(Context& context, const Key& key, const HostName& host,
                                      const BoxName& box) {
  const ObjectAddress address = keys::standby_copy(host, box);
  StandbySlot slot;
  slot.copy_ = {host, box};
  slot.stored_ = TRY(get_bytes(context, address));
  if (!slot.stored_) return slot;
  slot.copy_ = TRY(open_document<StandbyCopy>(key, standby_purpose, slot.stored_->bytes, address.key));
  const std::optional<Seal>& contents = slot.copy_.contents;
  if (slot.copy_.host != host || slot.copy_.box != box)
    return unreadable(address.key, "it is another host's or box's");
  if (contents && (contents->rounds.empty() || !contents->copied_at))
    return unreadable(address.key, "it has no round");
  return slot;
}

Status StandbySlot::write(Context& context, const Key& key, StandbyCopy copy) {
  stored_ = TRY(put_over(context, keys::standby_copy(copy_.host, copy_.box), stored_,
                         close_document(key, standby_purpose, copy)));
  copy_ = std::move(copy);
  return {};
}

Result<std::vector<StandbyCopy>> standby_copies(Context& context, const Key& key, const HostName& host) {
  std::vector<StandbyCopy> copies;
  const ListRequest all{"", text("{}{}/", keys::standby_copies, host)};
  for (const ListedObject& object : TRY(context.call(hooks::store_list, all)).objects) {
    const std::optional<BoxName> box = keys::name_in<BoxName>(object.key, all.prefix, ".age");
    if (!box) continue;
    const StandbySlot slot = TRY(StandbySlot::read(context, key, host, *box));
    copies.push_back(slot.copy());
  }
  return copies;
}

std::optional<StandbyCopy> newest_of(std::vector<StandbyCopy> copies,
                                     std::optional<Incarnation> incarnation) {
  std::vector<Placement> ends;
  for (const StandbyCopy& copy : copies) {
    if (copy.turned_off) ends.push_back(*copy.turned_off);
  }
  std::erase_if(copies, [&](const StandbyCopy& copy) {
    return !copy.contents || std::ranges::any_of(ends, [&](const Placement& end) {
      return end.incarnation == copy.contents->incarnation && end.generation > copy.contents->generation;
    });
  });
  if (!incarnation && !copies.empty()) {
    const auto made_at = [](const StandbyCopy& copy) { return copy.contents->copied_at; };
    incarnation = std::ranges::max_element(copies, {}, made_at)->contents->incarnation;
  }
  std::erase_if(copies, [&](const StandbyCopy& copy) { return copy.contents->incarnation != incarnation; });
  if (copies.empty()) return std::nullopt;
  return std::move(*std::ranges::max_element(
      copies, {}, [](const StandbyCopy& copy) { return copy.contents->generation; }));
}

LaneId new_standby_lane(int64_t generation) {
  return LaneId::parse(random_id(lane_prefix(generation))).value();
}

bool is_standby_lane_of(std::string_view lane, int64_t generation) {
  return lane.starts_with(lane_prefix(generation));
}

}  // namespace rehome
