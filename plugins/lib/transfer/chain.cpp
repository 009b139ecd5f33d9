#include "plugins/lib/transfer/chain.h"

#include "sdk/internal/store/envelopes.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

constexpr std::string_view purpose = "chain";

}  // namespace

Status put_chain(Context& context, const Key& key, const Chain& chain) {
  return put_bytes(context, keys::chain(chain.host, chain.lane), close_document(key, purpose, chain));
}

Result<std::optional<Chain>> get_chain(Context& context, const Key& key, const Record& record,
                                       const LaneId& lane) {
  const ObjectAddress address = keys::chain(record.host, lane);
  std::optional<Chain> chain = TRY(get_document<Chain>(context, key, purpose, address));
  if (chain &&
      (chain->host != record.host || chain->incarnation != record.incarnation || chain->lane != lane))
    return unreadable(address.key, "it belongs to another instance or lane");
  return chain;
}

}  // namespace rehome
