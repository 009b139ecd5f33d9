#include "sdk/internal/crypto/bits.h"

namespace rehome {
namespace {

struct Regrouped {
  std::string values;
  unsigned rest = 0;
  unsigned rest_width = 0;
};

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

}  // namespace

std::string split_bits(std::string_view bytes, unsigned width) {
  Regrouped out = regroup(bytes, 8, width);
  if (out.rest_width > 0) out.values += static_cast<char>(out.rest << (width - out.rest_width));
  return out.values;
}

std::optional<std::string> join_bits(std::string_view values, unsigned width) {
  Regrouped out = regroup(values, width, 8);
  if (out.rest != 0 || out.rest_width >= width) return std::nullopt;
  return std::move(out.values);
}

std::string spell(std::string values, std::string_view alphabet) {
  for (char& value : values) value = alphabet[static_cast<unsigned char>(value)];
  return values;
}

std::optional<std::string> unspell(std::string_view written, std::string_view alphabet) {
  std::string values;
  for (const char character : written) {
    const size_t value = alphabet.find(character);
    if (value == std::string_view::npos) return std::nullopt;
    values += static_cast<char>(value);
  }
  return values;
}

}  // namespace rehome
