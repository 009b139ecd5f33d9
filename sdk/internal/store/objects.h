// Reads and writes whole objects through the store hooks, as bytes, as documents, or as encrypted documents.
// The core and the plugins do all their compare-and-swap updates here.
//
// Every write is durable when it returns ok. A store that cannot be reached makes a function wait, and an
// object that cannot be parsed makes it fail with Code::corrupt.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/document.h"

namespace rehome {

// The default limit on the size of an object that is read into memory.
constexpr size_t control_object_limit = size_t{32} << 20U;

// An object's content, with the version that a conditional write needs.
struct StoredBytes {
  std::string bytes;
  std::string version;
};

// `rehome store move` leaves an object that begins with this in place of each one that it has moved. No
// release can parse it, and so none writes over it.
constexpr std::string_view moved_object_mark = "This object has been moved by `rehome store move`.\n";

// Returns nullopt if the object is absent. Fails with Code::corrupt if it is larger than `limit`, and waits
// if it has been moved to another store.
Result<std::optional<StoredBytes>> get_bytes(Context& context, const ObjectAddress& address,
                                             size_t limit = control_object_limit);
// Polls `is_visible` for up to 10 s, and returns whether it became true. Use it for an object that is known
// to have been written, such as one that a seal lists: a store with eventually consistent reads may not show
// it yet.
Result<bool> await_visible(const Context& context, const std::function<Result<bool>()>& is_visible);
// Like get_bytes(), but gives such an object time to appear.
Result<std::optional<StoredBytes>> get_expected_bytes(Context& context, const ObjectAddress& address);
// Writes the object unconditionally.
Status put_bytes(Context& context, const ObjectAddress& address, std::string_view bytes);

// Is given the object's current bytes, or nullopt if it is absent. Returns the bytes to write, or nullopt to
// leave the object as it is.
using DecideBytes = std::function<Result<std::optional<std::string>>(const std::optional<std::string>&)>;

// Updates an object by compare-and-swap. `decide` runs again each time that another writer wins the race, so
// it must be safe to repeat. An error from `decide` ends the swap.
//
// If a write gets no clear answer, the function finds out what happened by reading the object back, or by
// another swap that keeps the first from landing late. `decide` may then be shown the effect of its own
// earlier write. If neither settles it, the outcome is `unknown`.
Status swap_bytes(Context& context, const ObjectAddress& address, const DecideBytes& decide);

// Reads a document. Returns nullopt if the object is absent.
template <class T>
Result<std::optional<T>> get_object(Context& context, const ObjectAddress& address) {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
  if (!stored) return std::nullopt;
  return TRY(from_document<T>(stored->bytes, address.key));
}

// Writes a document unconditionally.
template <class T>
Status put_object(Context& context, const ObjectAddress& address, const T& object) {
  return put_bytes(context, address, to_document(object));
}

// Makes one conditional write over a copy that was read or written earlier, which saves a read. `present` is
// nullopt if the object was absent. Returns what is now stored. After any error, only swap_bytes() can tell
// what the store holds.
Result<StoredBytes> put_over(Context& context, const ObjectAddress& address,
                             const std::optional<StoredBytes>& present, std::string bytes);
// Creates the object unless it exists. Returns the bytes that are stored, which are another writer's if that
// one came first.
Result<std::string> publish_once(Context& context, const ObjectAddress& address, const std::string& bytes);

// Like swap_bytes(), for a document. `decide` takes std::optional<T> and returns Result<std::optional<T>>. An
// object that cannot be parsed is reported, and never overwritten.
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

// Returns the document in an envelope (see key.h), which only a holder of the deployment's key can read or
// make.
template <class T>
std::string close_document(const Key& key, std::string_view purpose, const T& object) {
  return key.close_envelope(purpose, to_document(object));
}

// The reverse. An envelope that was made with another key or for another purpose fails with Code::corrupt, in
// a reason that includes `name`.
template <class T>
Result<T> open_document(const Key& key, std::string_view purpose, std::string_view envelope,
                        std::string_view name) {
  const Result<std::string> body = key.open_envelope(purpose, envelope);
  if (!body) return unreadable(name, body.error().reason);
  return from_document<T>(*body, name);
}

// Reads a document in an envelope from the store. Returns nullopt if the object is absent.
template <class T>
Result<std::optional<T>> get_document(Context& context, const Key& key, std::string_view purpose,
                                      const ObjectAddress& address) {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context, address));
  if (!stored) return std::nullopt;
  return TRY(open_document<T>(key, purpose, stored->bytes, address.key));
}

}  // namespace rehome
