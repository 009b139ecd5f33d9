// Documents in the store that only a holder of the deployment's key can read or make.
#pragma once

#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

template <class T>
std::string close_document(const Key& key, std::string_view purpose, const T& object) {
  return key.close_envelope(purpose, to_document(object));
}

// One that was made with another key or for another purpose is unreadable, under `name`.
template <class T>
Result<T> open_document(const Key& key, std::string_view purpose, std::string_view envelope,
                        std::string_view name) {
  const Result<std::string> body = key.open_envelope(purpose, envelope);
  if (!body) return unreadable(name, body.error().reason);
  return from_document<T>(*body, name);
}

template <class T>
Result<std::optional<T>> get_document(Context& context, const Key& key, std::string_view purpose,
                                      const ObjectAddress& address) {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
  if (!stored) return std::nullopt;
  return TRY(open_document<T>(key, purpose, stored->bytes, address.key));
}

}  // namespace rehome
