#include "sdk/internal/store/fleet_entries.h"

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

DataStore name_data_store(const Key& key, const std::string& url) {
  return {url, url.empty() ? "" : key.keyed_hash("data store", url).str()};
}

Result<std::string> trusted_url(const Key& key, const DataStore& store) {
  if (name_data_store(key, store.url) == store) return store.url;
  return failure(Code::corrupt, "the move's data store was not named by a box that holds this key");
}

}  // namespace rehome
