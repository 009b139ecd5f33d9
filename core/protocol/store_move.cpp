#include "core/protocol/store_move.h"

#include "core/protocol/records.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/ssh_address.h"

namespace rehome {

Result<std::optional<StoreMove>> read_store_move(Context& context, const Key& key) {
  return get_document<StoreMove>(context, key, keys::store_move, keys::control(keys::store_move));
}

Status announce_store_move(Context& context, const Key& key, const StoreMove& move) {
  TRY(put_bytes(context, keys::control(keys::store_move), close_document(key, keys::store_move, move)));
  bump_serial(context);
  return {};
}

Result<std::string> own_url_of(Context& context, const StoreMove& move) {
  if (const Result<SshStoreUrl> remote = SshStoreUrl::parse(move.url)) {
    const std::string local = text("file://{}", remote->path);
    if (get_bytes(context, {local, move.target_key()}).value_or(std::nullopt)) return local;
  }
  if (TRY(get_bytes(context, {move.url, move.target_key()}))) return move.url;
  return failure(Code::not_found, "on this box, that address leads to another store");
}

}  // namespace rehome
