/* The project's UTF-8 decoder. It is written in C so that the test kit, a C library, can share it. */
#pragma once

/* NOLINTBEGIN(modernize-*): this header is C99. */
#include <stddef.h>
#include <stdint.h>

/* Decodes the first character of the `size` bytes at `bytes` into `*point`, and returns its length in bytes.
 * Returns 0 for a sequence that is malformed, cut short, overlong, a surrogate or above U+10FFFF. Requires
 * size > 0. */
static inline size_t decode_utf8(const char* bytes, size_t size, uint32_t* point) {
  const uint32_t lead = (unsigned char)bytes[0];
  *point = lead;
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (size < length) return 0;
  *point = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const uint32_t next = (unsigned char)bytes[i];
    if ((next & 0xC0U) != 0x80) return 0;
    *point = *point << 6U | (next & 0x3FU);
  }
  if ((length == 3 && *point < 0x800) || (length == 4 && *point < 0x10000)) return 0;
  return (*point >= 0xD800 && *point <= 0xDFFF) || *point > 0x10FFFF ? 0 : length;
}
/* NOLINTEND(modernize-*) */
