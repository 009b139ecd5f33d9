// Streams and errors across the C ABI, in both directions.
#pragma once

#include <optional>

#include "rehome/plugin.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Borrows the two, either of which may be null.
Streams streams_of(const rehome_reader* input, const rehome_writer* output);

// Offers `streams` to the other side for as long as this lives.
class OfferedStreams {
 public:
  explicit OfferedStreams(const Streams& streams);
  OfferedStreams(const OfferedStreams&) = delete;
  OfferedStreams& operator=(const OfferedStreams&) = delete;

  const rehome_reader* input() const { return streams_.read ? &reader_ : nullptr; }
  const rehome_writer* output() const { return streams_.write ? &writer_ : nullptr; }
  // What the other side saw only as -1.
  const std::optional<Error>& error() const { return error_; }

 private:
  static int64_t read(void* self, char* buffer, size_t capacity) noexcept;
  static int32_t write(void* self, const char* bytes, size_t length) noexcept;

  const Streams& streams_;
  rehome_reader reader_;
  rehome_writer writer_;
  std::optional<Error> error_;
};

// The error for what came across as an outcome and a code, either of which may be one unknown here.
Error error_of(rehome_outcome outcome, rehome_code code, std::string_view reason, std::string_view cause);

}  // namespace rehome
