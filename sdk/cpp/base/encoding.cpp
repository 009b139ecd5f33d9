#include "sdk/cpp/base/encoding.h"

#include <array>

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

// The length of the character that `bytes` begins with, or 0 when it begins with none.
size_t character_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = 2U + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
  if (bytes.size() < length) return 0;
  uint32_t point = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(bytes[i]);
    if ((next & 0xc0U) != 0x80) return 0;
    point = point << 6U | (next & 0x3fU);
  }
  const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  return overlong || surrogate || point > 0x10ffff ? 0 : length;
}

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
  while (!bytes.empty()) {
    const size_t length = character_length(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string escape_controls(std::string_view bytes) {
  std::string escaped;
  while (!bytes.empty()) {
    const size_t length = character_length(bytes);
    const auto lead = static_cast<unsigned char>(bytes.front());
    const bool is_c1 = length == 2 && lead == 0xc2 && static_cast<unsigned char>(bytes[1]) < 0xa0;
    const bool plain = length > 0 && lead >= 0x20 && lead != 0x7f && !is_c1;
    escaped += plain ? std::string(bytes.substr(0, length)) : "\\x" + to_hex(bytes.substr(0, 1));
    bytes.remove_prefix(plain ? length : 1);
  }
  return escaped;
}

}  // namespace rehome
