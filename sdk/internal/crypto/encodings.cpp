#include "sdk/internal/crypto/encodings.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace rehome {
namespace {

// The result of regroup(): whole values, and the `rest_width` bits that were left over.
struct Regrouped {
  std::string values;
  unsigned rest = 0;
  unsigned rest_width = 0;
};

// Repacks values of `from` bits into values of `to` bits. Each char holds one value.
Regrouped regroup(std::string_view values, unsigned from, unsigned to) {
  Regrouped out;
  for (const char value : values) {
    out.rest = out.rest << from | static_cast<unsigned char>(value);
    out.rest_width += from;
    while (out.rest_width >= to) {
      out.rest_width -= to;
      out.values += static_cast<char>(out.rest >> out.rest_width);
      out.rest &= (1U << out.rest_width) - 1;
    }
  }
  return out;
}

// Splits bytes into values of `width` bits. The last value is padded with zeros.
std::string split_bits(std::string_view bytes, unsigned width) {
  Regrouped out = regroup(bytes, 8, width);
  if (out.rest_width > 0) out.values += static_cast<char>(out.rest << (width - out.rest_width));
  return out.values;
}

// The reverse. Returns nullopt unless `values` is exactly what split_bits() gives for some bytes.
std::optional<std::string> join_bits(std::string_view values, unsigned width) {
  Regrouped out = regroup(values, width, 8);
  if (out.rest != 0 || out.rest_width >= width) return std::nullopt;
  return std::move(out.values);
}

// Replaces each value with the character at that index of `alphabet`.
std::string to_alphabet(std::string values, std::string_view alphabet) {
  for (char& value : values) value = alphabet[static_cast<unsigned char>(value)];
  return values;
}

std::optional<std::string> from_alphabet(std::string_view written, std::string_view alphabet) {
  std::string values;
  for (const char character : written) {
    const size_t value = alphabet.find(character);
    if (value == std::string_view::npos) return std::nullopt;
    values += static_cast<char>(value);
  }
  return values;
}

constexpr std::string_view base64_alphabet =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr size_t checksum_size = 6;

bool is_upper(char character) { return character >= 'A' && character <= 'Z'; }

std::string_view alphabet_for(std::string_view prefix) {
  return std::any_of(prefix.begin(), prefix.end(), is_upper) ? "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L"
                                                             : "qpzry9x8gf2tvdw0s3jn54khce6mua7l";
}

// The function `polymod` of BIP 173.
uint32_t remainder_of(std::string_view values) {
  constexpr std::array<uint32_t, 5> generator{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3};
  uint32_t remainder = 1;
  for (const char value : values) {
    const uint32_t top = remainder >> 25U;
    remainder = (remainder & 0x1ffffffU) << 5U ^ static_cast<unsigned char>(value);
    for (size_t bit = 0; bit < generator.size(); ++bit) {
      if ((top >> bit & 1U) != 0) remainder ^= generator[bit];
    }
  }
  return remainder;
}

std::string checksum_of(std::string_view prefix, const std::string& values) {
  std::string high;
  std::string low;
  for (const char character : prefix) {
    const int lower = is_upper(character) ? character - 'A' + 'a' : character;
    high += static_cast<char>(lower / 32);
    low += static_cast<char>(lower % 32);
  }
  const uint32_t remainder = remainder_of(high + '\0' + low + values + std::string(checksum_size, '\0')) ^ 1U;
  std::string checksum;
  for (size_t left = checksum_size; left-- > 0;) checksum += static_cast<char>(remainder >> (5 * left) & 31U);
  return checksum;
}

}  // namespace

std::string to_base64(std::string_view bytes) { return to_alphabet(split_bits(bytes, 6), base64_alphabet); }

std::optional<std::string> from_base64(std::string_view written) {
  const std::optional<std::string> values = from_alphabet(written, base64_alphabet);
  return values ? join_bits(*values, 6) : std::nullopt;
}

std::string to_bech32(std::string_view prefix, std::string_view bytes) {
  const std::string values = split_bits(bytes, 5);
  return std::string(prefix) + '1' + to_alphabet(values + checksum_of(prefix, values), alphabet_for(prefix));
}

std::optional<std::string> from_bech32(std::string_view prefix, std::string_view written) {
  const size_t framing = prefix.size() + 1 + checksum_size;
  if (written.size() < framing) return std::nullopt;
  const std::optional<std::string> values =
      from_alphabet(written.substr(prefix.size() + 1, written.size() - framing), alphabet_for(prefix));
  std::optional<std::string> bytes = values ? join_bits(*values, 5) : std::nullopt;
  if (!bytes || to_bech32(prefix, *bytes) != written) return std::nullopt;
  return bytes;
}

}  // namespace rehome
