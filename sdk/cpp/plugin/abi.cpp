#include "sdk/cpp/plugin/abi.h"

namespace rehome {

static_assert(static_cast<int>(Outcome::unknown) == REHOME_UNKNOWN);
static_assert(static_cast<int>(Code::forbidden) == REHOME_CODE_FORBIDDEN);
static_assert(static_cast<int>(Level::error) == REHOME_LOG_ERROR);
static_assert(static_cast<int>(Value::Kind::map) == REHOME_MAP);

Streams streams_of(const rehome_reader* input, const rehome_writer* output) {
  Streams streams;
  if (input != nullptr) {
    streams.read = [input](std::span<char> buffer) -> Result<size_t> {
      const int64_t count = input->read(input->self, buffer.data(), buffer.size());
      if (count < 0) return waiting(Code::unavailable, "the caller's bytes cannot be read");
      return static_cast<size_t>(count);
    };
  }
  if (output != nullptr) {
    streams.write = [output](std::string_view bytes) -> Status {
      if (output->write(output->self, bytes.data(), bytes.size()) == 0) return {};
      return waiting(Code::unavailable, "the caller takes no more bytes");
    };
  }
  return streams;
}

OfferedStreams::OfferedStreams(const Streams& streams)
    : streams_(streams),
      reader_{sizeof(rehome_reader), this, read},
      writer_{sizeof(rehome_writer), this, write} {}

int64_t OfferedStreams::read(void* self, char* buffer, size_t capacity) noexcept {
  auto& offered = *static_cast<OfferedStreams*>(self);
  const Result<size_t> count = offered.streams_.read({buffer, capacity});
  if (!count) offered.error_ = count.error();
  return count ? static_cast<int64_t>(*count) : -1;
}

int32_t OfferedStreams::write(void* self, const char* bytes, size_t length) noexcept {
  auto& offered = *static_cast<OfferedStreams*>(self);
  const Status written = offered.streams_.write({bytes, length});
  if (!written) offered.error_ = written.error();
  return written ? 0 : -1;
}

Error error_of(rehome_outcome outcome, rehome_code code, std::string_view reason, std::string_view cause) {
  return {outcome == REHOME_WAIT || outcome == REHOME_FAIL ? static_cast<Outcome>(outcome) : Outcome::unknown,
          code >= 0 && code <= REHOME_CODE_FORBIDDEN ? static_cast<Code>(code) : Code::other,
          std::string(reason), std::string(cause)};
}

}  // namespace rehome
