#include "utf8.h"

#include "sdk/cpp/base/utf8.h"

bool kit_is_utf8(const kit_bytes* bytes) {
  uint32_t point = 0;
  for (size_t at = 0; at < bytes->length;) {
    const size_t length = decode_utf8(bytes->data + at, bytes->length - at, &point);
    if (length == 0) return false;
    at += length;
  }
  return true;
}

void kit_put_utf8(kit_bytes* bytes, uint32_t point) {
  /* The high bits of the first byte, by the number of bytes that follow it. */
  static const uint32_t mark[] = {0, 0xC0, 0xE0, 0xF0};
  const int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  char encoded[4];
  for (int i = following; i > 0; --i, point >>= 6) encoded[i] = (char)(0x80 | (point & 0x3F));
  encoded[0] = (char)(mark[following] | point);
  kit_put(bytes, encoded, (size_t)following + 1);
}
