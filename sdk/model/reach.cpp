#include "sdk/model/reach.h"

#include <algorithm>

#include "sdk/model/fleet.h"
#include "sdk/model/objects.h"

namespace rehome {

Status try_plain_calls(Context& context, const std::string& store) {
  const ObjectAddress address{store, "probes/" + random_hex(8)};
  TRY(put_bytes(context, address, address.key));
  const Result<std::optional<StoredBytes>> read = get_bytes(context, address);
  const Result<Listing> listing = context.call(hooks::store_list, {store, "probes/"});
  TRY(context.call(hooks::store_remove, address));
  const bool is_read = TRY(read).value_or(StoredBytes{}).bytes == address.key;
  const bool is_listed = std::ranges::count(TRY(listing).objects, address.key, &ListedObject::key) == 1;
  if (is_read && is_listed) return {};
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
