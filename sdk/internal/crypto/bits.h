// Regrouping bits, for encodings whose characters hold fewer than eight.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rehome {

// One value of `width` bits in each character. The last is filled up with zeros.
std::string split_bits(std::string_view bytes, unsigned width);
// The reverse. Nothing unless `values` is exactly what `split_bits` gives for some bytes.
std::optional<std::string> join_bits(std::string_view values, unsigned width);

// Values as the characters at those places of an alphabet, and back.
std::string spell(std::string values, std::string_view alphabet);
std::optional<std::string> unspell(std::string_view written, std::string_view alphabet);

}  // namespace rehome
