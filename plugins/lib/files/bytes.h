// Reads and writes integers in binary formats, such as SQLite's file headers and the undo log. Integers are
// big-endian unless a function says otherwise. The caller checks that an offset is within the bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace rehome {

// Decodes an unsigned integer of up to 8 bytes.
inline uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

// Decodes the 4 bytes at `offset`.
inline uint32_t word_at(std::string_view bytes, size_t offset) {
  return static_cast<uint32_t>(big_endian(bytes.substr(offset, 4)));
}

// Decodes the 8 bytes at `offset`.
inline int64_t long_at(std::string_view bytes, size_t offset) {
  return static_cast<int64_t>(big_endian(bytes.substr(offset, 8)));
}

// Decodes the 4 bytes at `offset` in this machine's byte order.
inline uint32_t native_word_at(std::string_view bytes, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

// Copies a plain struct out of a buffer that may be unaligned. If the buffer is too short, the rest stays
// zero.
template <class T>
T read_as(std::string_view bytes) {
  T object{};
  std::memcpy(&object, bytes.data(), std::min(bytes.size(), sizeof object));
  return object;
}

// Appends the low `width` bytes of `number`.
inline void append_big_endian(std::string& bytes, uint64_t number, size_t width) {
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
}

}  // namespace rehome
