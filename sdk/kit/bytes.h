/* Growing strings, and the end of a test that cannot go on. */
#pragma once

#include <stddef.h>

/* Zeroed, it is empty. */
typedef struct {
  char* data;
  size_t length;
} kit_bytes;

__attribute__((noreturn, format(printf, 1, 2))) void kit_die(const char* format, ...);
/* Like realloc, but never NULL. */
void* kit_resize(void* memory, size_t size);

void kit_put(kit_bytes* bytes, const char* more, size_t length);
void kit_put_text(kit_bytes* bytes, const char* more);
void kit_empty(kit_bytes* bytes);
/* Terminated, and never NULL. */
const char* kit_text(const kit_bytes* bytes);
