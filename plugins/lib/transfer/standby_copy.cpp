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

}  // namespace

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
