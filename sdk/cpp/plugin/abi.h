// Converts streams and errors between their C++ types and the C ABI of plugin.h. Both sides of a hook call
// use it: the host in core/host, and bundled plugins through provider.cpp.
#pragma once

#include <optional>

#include "rehome/plugin.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Wraps the C streams that came with a call. Either may be null. Both must outlive the result.
Streams streams_of(const rehome_reader* input, const rehome_writer* output);

// Exposes C++ streams to the other side of the ABI for the length of one call. `streams` must outlive it.
class OfferedStreams {
 public:
  explicit OfferedStreams(const Streams& streams);
  OfferedStreams(const OfferedStreams&) = delete;
  OfferedStreams& operator=(const OfferedStreams&) = delete;

  // Each returns null if `streams` lacks that direction.
  const rehome_reader* input() const { return streams_.read ? &reader_ : nullptr; }
  const rehome_writer* output() const { return streams_.write ? &writer_ : nullptr; }
  // Returns the error of the last read or write that failed. The other side saw only -1.
  const std::optional<Error>& error() const { return error_; }

 private:
  static int64_t read(void* self, char* buffer, size_t capacity) noexcept;
  static int32_t write(void* self, const char* bytes, size_t length) noexcept;

  const Streams& streams_;
  rehome_reader reader_;
  rehome_writer writer_;
  std::optional<Error> error_;
};

// Builds an Error from a failed call's C results. An outcome that this release does not know becomes
// `unknown`, and such a code becomes `other`.
Error error_of(rehome_outcome outcome, rehome_code code, std::string_view reason, std::string_view cause);

}  // namespace rehome
