// Stored structs. A document is a JSON object that begins with its `format` version, taken from the
// struct's `static constexpr int64_t format`.
#pragma once

#include <optional>
#include <string>

#include "sdk/cpp/base/codec.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// Adds a random `nonce` too, so that no two writes have the same bytes.
std::string wrap_document(const Value& fields, int64_t format);
Result<Value> unwrap_document(std::string_view bytes, int64_t newest_format);
// Code::corrupt, naming the key or path.
Failure unreadable(std::string_view name, std::string_view why);

template <class T>
std::string to_document(const T& object) {
  return wrap_document(encode(object), T::format);
}

template <class T>
Result<T> from_document(std::string_view bytes, std::string_view name) {
  Result<T> object = unwrap_document(bytes, T::format).and_then(decode<T>);
  if (!object) return unreadable(name, object.error().reason);
  return object;
}

template <class T>
Result<std::optional<T>> load_document(const Path& path) {
  const std::optional<std::string> bytes = TRY(read_if_present(path));
  if (!bytes) return std::nullopt;
  return TRY(from_document<T>(*bytes, path.native()));
}

template <class T>
Status save_document(const Path& path, const T& object) {
  return write_durably(path, to_document(object));
}

}  // namespace rehome
