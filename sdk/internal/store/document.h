// Documents: the form in which rehome stores a struct, on disk or in a store. A document is a JSON object
// that begins with a `format` version and ends with a random `nonce`. The struct needs REHOME_FIELDS and a
// `static constexpr int64_t format`. docs/formats-state.md lists the documents.
#pragma once

#include <optional>
#include <string>

#include "sdk/cpp/base/codec.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// Adds `format` and `nonce` to a map of fields. The nonce ensures that no two writes have the same bytes, so
// a writer can recognise its own write, and an object never returns to an old version.
std::string wrap_document(const Value& fields, int64_t format);
// Parses a document. Fails with Code::corrupt if its format is missing, or newer than `newest_format`.
Result<Value> unwrap_document(std::string_view bytes, int64_t newest_format);
// Returns the Code::corrupt error for an object or file that cannot be used. `name` is its key or path.
Failure unreadable(std::string_view name, std::string_view why);

// A struct that needs its newest format only for some values says with `written_format()` which one to write.
template <class T>
std::string to_document(const T& object) {
  if constexpr (requires { object.written_format(); }) {
    return wrap_document(encode(object), object.written_format());
  } else {
    return wrap_document(encode(object), T::format);
  }
}

// Fails with Code::corrupt, in a reason that includes `name`, unless the bytes are a valid T.
template <class T>
Result<T> from_document(std::string_view bytes, std::string_view name) {
  Result<T> object = unwrap_document(bytes, T::format).and_then(decode<T>);
  if (!object) return unreadable(name, object.error().reason);
  return object;
}

// Reads a document from a file. Returns nullopt if the file is absent.
template <class T>
Result<std::optional<T>> load_document(const Path& path) {
  const std::optional<std::string> bytes = TRY(read_if_present(path));
  if (!bytes) return std::nullopt;
  return TRY(from_document<T>(*bytes, path.native()));
}

// Writes a document to a file with write_durably().
template <class T>
Status save_document(const Path& path, const T& object) {
  return write_durably(path, to_document(object));
}

}  // namespace rehome
