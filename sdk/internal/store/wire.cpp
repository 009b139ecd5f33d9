#include "sdk/internal/store/wire.h"

#include <endian.h>

#include <array>
#include <cstring>

namespace rehome::wire {
namespace {

using Numbers = std::array<uint32_t, 2>;  // The size and the call.
constexpr size_t header_size = sizeof(Numbers) + 1;

}  // namespace

void append_frame(std::string& output, uint32_t call, FrameKind kind, std::string_view bytes) {
  const Numbers numbers{htobe32(static_cast<uint32_t>(bytes.size())), htobe32(call)};
  output.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  output.append(1, static_cast<char>(kind)).append(bytes);
}

Result<std::optional<Frame>> take_frame(std::string_view& input, size_t largest) {
  if (input.size() < header_size) return std::nullopt;
  Numbers numbers{};
  std::memcpy(numbers.data(), input.data(), sizeof numbers);
  const size_t size = be32toh(numbers[0]);
  if (size > largest) return failure(Code::corrupt, "the other side does not speak the store's protocol");
  if (input.size() < header_size + size) return std::nullopt;
  Frame frame{be32toh(numbers[1]), static_cast<FrameKind>(input[sizeof numbers]),
              std::string(input.substr(header_size, size))};
  input.remove_prefix(header_size + size);
  return frame;
}

}  // namespace rehome::wire
