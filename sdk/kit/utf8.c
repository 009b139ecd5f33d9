#include "utf8.h"

/* By how many bytes follow the first: the least code point, and the bits that mark the first byte. */
static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
static const uint32_t mark[] = {0, 0xC0, 0xE0, 0xF0};

bool kit_is_utf8(const kit_bytes* bytes) {
  const unsigned char* at = (const unsigned char*)kit_text(bytes);
  const unsigned char* end = at + bytes->length;
  while (at < end) {
    uint32_t point = *at++;
    if (point < 0x80) continue;
    const int following = (point >= mark[1]) + (point >= mark[2]) + (point >= mark[3]);
    if (following == 0) return false;
    point -= mark[following];
    for (int i = 0; i < following; ++i) {
      if ((*at & 0xC0) != 0x80) return false;
      point = point << 6 | (*at++ & 0x3F);
    }
    if (point < least[following] || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) return false;
  }
  return true;
}

void kit_put_utf8(kit_bytes* bytes, uint32_t point) {
  const int following = (point >= least[1]) + (point >= least[2]) + (point >= least[3]);
  char encoded[4];
  for (int i = following; i > 0; --i, point >>= 6) encoded[i] = (char)(0x80 | (point & 0x3F));
  encoded[0] = (char)(mark[following] | point);
  kit_put(bytes, encoded, (size_t)following + 1);
}
