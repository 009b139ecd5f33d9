#include "sdk/internal/store/fleet_entries.h"

#include <algorithm>

#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

Result<std::optional<FleetEntry>> read_fleet_entry(Context& context, const BoxName& box) {
  const ObjectAddress address = keys::fleet_entry(box);
  std::optional<FleetEntry> entry = TRY(get_object<FleetEntry>(context, address));
  if (entry && entry->box != box) return unreadable(address.key, "it belongs to another box");
  if (entry && entry->forgotten) return std::nullopt;
  return entry;
}

DataStore sign_data_store(const Key& key, const std::string& url) {
  return {url, url.empty() ? "" : key.keyed_hash("data store", url).str()};
}

Result<std::string> trusted_url(const Key& key, const DataStore& store) {
  if (sign_data_store(key, store.url) == store) return store.url;
  return failure(Code::corrupt, "the move's data store was not named by a box that holds this key");
}

Status try_plain_calls(Context& context, const std::string& store, std::string_view series) {
  const std::string stem = text("probes/{}.", series);
  const ObjectAddress address{store, stem + random_hex(8)};
  Listing listing;
  TRY(put_bytes(context, address, address.key));
  bool is_read = false;
  const auto is_shown = [&]() -> Result<bool> {
    is_read = TRY(get_bytes(context, address)).value_or(StoredBytes{}).bytes == address.key;
    listing = TRY(context.call(hooks::store_list, {store, "probes/"}));
    return is_read && std::ranges::count(listing.objects, address.key, &ListedObject::key) == 1;
  };
  // A data store may be slow to show a new object, since bulk data is written once and checked by its digest.
  // The control store may not.
  const Result<bool> shown = store.empty() ? is_shown() : await_visible(context, is_shown);
  TRY(context.call(hooks::store_remove, address));
  for (const ListedObject& left : listing.objects) {
    if (left.key != address.key && left.key.starts_with(stem))
      TRY(context.call(hooks::store_remove, {store, left.key}));
  }
  if (TRY(shown)) return {};
  return failure(Code::unavailable, "an object that was just written is not {} at once",
                 is_read ? "listed" : "read back");
}

Status check_reach(Context& context, const BoxInfo& box, const MoveId& move, const DataStore& store,
                   const BoxName& owner) {
  if (store.url.empty()) return {};
  const std::string url = TRY(trusted_url(TRY(Key::load(box.key_file)), store));
  Status tried = try_plain_calls(context, url, text("{}.{}", move, box.name));
  if (tried || failed_with(tried, Code::cancelled)) return tried;
  return caused_by(waiting(Code::unavailable, "box {} cannot use the data store of box {}: {}", box.name,
                           owner, tried.error().reason),
                   tried.error().cause);
}

}  // namespace rehome
