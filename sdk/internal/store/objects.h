// Reading and writing whole objects in the store.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/document.h"

namespace rehome {

constexpr size_t control_object_limit = size_t{32} << 20U;

struct StoredBytes {
  std::string bytes;
  std::string version;
};

// Nothing when the object is absent.
Result<std::optional<StoredBytes>> get_bytes(Context& context, const ObjectAddress& address,
                                             size_t limit = control_object_limit);
// For an object that is known to have been written, such as one that a seal lists. A store with eventually
// consistent reads may not show it yet, so `is_visible` is repeated for a few seconds until it gives true.
Result<bool> await_visible(const Context& context, const std::function<Result<bool>()>& is_visible);
// `get_bytes` for such an object.
Result<std::optional<StoredBytes>> get_expected_bytes(Context& context, const ObjectAddress& address);
Status put_bytes(Context& context, const ObjectAddress& address, std::string_view bytes);

// Given the present bytes, or nothing for an absent object: the bytes to write, or nothing to leave it.
using DecideBytes = std::function<Result<std::optional<std::string>>(const std::optional<std::string>&)>;

// The one way to update an object by compare-and-swap. `decide` runs again after each lost race, and may
// then be shown the effect of its own write, if that was in doubt. A write in doubt is settled by reading
// it back or by another swap; if neither works, the outcome is unknown.
Status swap_bytes(Context& context, const ObjectAddress& address, const DecideBytes& decide);

template <class T>
Result<std::optional<T>> get_object(Context& context, const ObjectAddress& address) {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
  if (!stored) return std::nullopt;
  return TRY(from_document<T>(stored->bytes, address.key));
}

template <class T>
Status put_object(Context& context, const ObjectAddress& address, const T& object) {
  return put_bytes(context, address, to_document(object));
}

// One swap over a copy that was read or written earlier, which saves the read. Gives what is now stored.
// After any error, only `swap_bytes` can tell what stands.
Result<StoredBytes> put_over(Context& context, const ObjectAddress& address,
                             const std::optional<StoredBytes>& present, std::string bytes);
// Create-only. Gives the bytes that stand, which are another's if that came first.
Result<std::string> publish_once(Context& context, const ObjectAddress& address, const std::string& bytes);

// `swap_bytes` for a document: `decide` takes std::optional<T> and returns Result<std::optional<T>>.
// An unreadable object is reported, and never overwritten.
template <class T, class Decide>
Status swap_object(Context& context, const ObjectAddress& address, Decide decide) {
  return swap_bytes(context, address,
                    [&](const std::optional<std::string>& bytes) -> Result<std::optional<std::string>> {
                      std::optional<T> present;
                      if (bytes) present = TRY(from_document<T>(*bytes, address.key));
                      const std::optional<T> next = TRY(decide(std::move(present)));
                      if (!next) return std::nullopt;
                      return to_document(*next);
                    });
}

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
