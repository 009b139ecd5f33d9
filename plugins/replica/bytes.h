// Whole numbers in binary formats, most significant byte first.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rehome::replica {

inline uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

inline uint32_t word_at(std::string_view bytes, size_t offset) {
  return static_cast<uint32_t>(big_endian(bytes.substr(offset, 4)));
}

inline void append_big_endian(std::string& bytes, uint64_t number, size_t width) {
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
}

}  // namespace rehome::replica
