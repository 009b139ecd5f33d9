#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bytes.h"

bool kit_is_utf8(const kit_bytes* bytes);
void kit_put_utf8(kit_bytes* bytes, uint32_t point);
