// The builds' documents in the store, each in an envelope for its own key.
#pragma once

#include "sdk/internal/store/envelopes.h"

namespace rehome::builds {

// So an object that is copied to another key does not open.
inline std::string purpose_of(const ObjectAddress& address) { return "builds " + address.key; }

template <class T>
std::string close_object(const Key& key, const ObjectAddress& address, const T& object) {
  return close_document(key, purpose_of(address), object);
}

template <class T>
Result<T> open_object(const Key& key, const ObjectAddress& address, std::string_view envelope) {
  return open_document<T>(key, purpose_of(address), envelope, address.key);
}

template <class T>
Result<std::optional<T>> read_object(Context& context, const Key& key, const ObjectAddress& address) {
  return get_document<T>(context, key, purpose_of(address), address);
}

}  // namespace rehome::builds
