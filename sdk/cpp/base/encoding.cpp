#include "sdk/cpp/base/encoding.h"

#include <array>

#include "sdk/cpp/base/utf8.h"

namespace rehome {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";
constexpr unsigned no_digit = 16;
constexpr std::array<unsigned, 256> hex_values = [] {
  std::array<unsigned, 256> values{};
  values.fill(no_digit);
  for (unsigned value = 0; value < no_digit; ++value)
    values.at(static_cast<unsigned char>(hex_digits[value])) = value;
  return values;
}();

}  // namespace

std::string to_hex(std::string_view bytes) {
  std::string hex(2 * bytes.size(), '\0');
  auto next = hex.begin();
  for (const char each : bytes) {
    const auto byte = static_cast<unsigned char>(each);
    *next++ = hex_digits[byte >> 4U];
    *next++ = hex_digits[byte & 15U];
  }
  return hex;
}

Result<std::string> from_hex(std::string_view hex) {
  const auto value_at = [&](size_t at) { return hex_values.at(static_cast<unsigned char>(hex[at])); };
  std::string bytes(hex.size() / 2, '\0');
  unsigned seen = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    seen |= value_at(2 * i) | value_at(2 * i + 1);
    bytes[i] = static_cast<char>(value_at(2 * i) << 4U | value_at(2 * i + 1));
  }
  if (hex.size() % 2 != 0 || seen >= no_digit) return failure(Code::invalid, "it is not hexadecimal");
  return bytes;
}

bool is_utf8(std::string_view bytes) {
  uint32_t point = 0;
  while (!bytes.empty()) {
    const size_t length = decode_utf8(bytes.data(), bytes.size(), &point);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string escape_controls(std::string_view bytes) {
  std::string escaped;
  while (!bytes.empty()) {
    uint32_t point = 0;
    const size_t length = decode_utf8(bytes.data(), bytes.size(), &point);
    const bool plain = length > 0 && point >= 0x20 && (point < 0x7f || point >= 0xa0);
    escaped += plain ? std::string(bytes.substr(0, length)) : "\\x" + to_hex(bytes.substr(0, 1));
    bytes.remove_prefix(plain ? length : 1);
  }
  return escaped;
}

}  // namespace rehome
