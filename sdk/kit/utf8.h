/* UTF-8 for the kit's JSON reader and writer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bytes.h"

bool kit_is_utf8(const kit_bytes* bytes);
/* Appends the encoding of `point`, which must be at most U+10FFFF. */
void kit_put_utf8(kit_bytes* bytes, uint32_t point);
