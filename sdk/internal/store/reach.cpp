#include "sdk/internal/store/reach.h"

#include <algorithm>

#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

Status try_plain_calls(Context& context, const std::string& store) {
  const ObjectAddress address{store, "probes/" + random_hex(8)};
  TRY(put_bytes(context, address, address.key));
  bool is_read = false;
  const auto is_shown = [&]() -> Result<bool> {
    is_read = TRY(get_bytes(context, address)).value_or(StoredBytes{}).bytes == address.key;
    const Listing listing = TRY(context.call(hooks::store_list, {store, "probes/"}));
    return is_read && std::ranges::count(listing.objects, address.key, &ListedObject::key) == 1;
  };
  // Bulk data is written once and cited by its digest, so a data store may be late to show it.
  const Result<bool> shown = store.empty() ? is_shown() : await_visible(context, is_shown);
  TRY(context.call(hooks::store_remove, address));
  if (TRY(shown)) return {};
  return failure(Code::unavailable, "an object that was just written is not {} at once",
                 is_read ? "listed" : "read back");
}

Status check_reach(Context& context, const BoxInfo& box, const DataStore& store, const BoxName& owner) {
  if (store.url.empty()) return {};
  const std::string url = TRY(trusted_url(TRY(Key::load(box.key_file)), store));
  Status tried = try_plain_calls(context, url);
  if (tried || failed_with(tried, Code::cancelled)) return tried;
  return caused_by(waiting(Code::unavailable, "box {} cannot use the data store of box {}: {}", box.name,
                           owner, tried.error().reason),
                   tried.error().cause);
}

}  // namespace rehome
