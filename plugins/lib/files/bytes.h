// Whole numbers in binary formats, most significant byte first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace rehome {

inline uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

inline uint32_t word_at(std::string_view bytes, size_t offset) {
  return static_cast<uint32_t>(big_endian(bytes.substr(offset, 4)));
}

inline int64_t long_at(std::string_view bytes, size_t offset) {
  return static_cast<int64_t>(big_endian(bytes.substr(offset, 8)));
}

// In this machine's own byte order.
inline uint32_t native_word_at(std::string_view bytes, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

template <class T>
T read_as(std::string_view bytes) {
  T object{};
  std::memcpy(&object, bytes.data(), std::min(bytes.size(), sizeof object));
  return object;
}

inline void append_big_endian(std::string& bytes, uint64_t number, size_t width) {
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
}

}  // namespace rehome
