// Documents in the store that only a holder of the deployment's key can read or make.
#pragma once

#include "sdk/model/objects.h"
#include "sdk/support/key.h"

namespace rehome::builds {

// The key is part of the purpose, so an object that is copied to another key does not open.
template <class T>
std::string close_object(const Key& key, const ObjectAddress& address, const T& object) {
  return key.close_envelope("builds " + address.key, to_document(object));
}

template <class T>
Result<T> open_object(const Key& key, const ObjectAddress& address, std::string_view envelope) {
  const Result<std::string> body = key.open_envelope("builds " + address.key, envelope);
  if (!body) return unreadable(address.key, body.error().reason);
  return from_document<T>(*body, address.key);
}

template <class T>
Result<std::optional<T>> read_object(Context& context, const Key& key, const ObjectAddress& address) {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
  if (!stored) return std::nullopt;
  return TRY(open_object<T>(key, address, stored->bytes));
}

}  // namespace rehome::builds
