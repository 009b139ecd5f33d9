/* Growable byte strings and fatal errors, for the kit's own use. */
#pragma once

#include <stddef.h>

/* Owns its bytes. A zeroed struct is an empty string. */
typedef struct {
  char* data;
  size_t length;
} kit_bytes;

/* Prints the message on standard error, and exits with status 1. */
__attribute__((noreturn, format(printf, 1, 2))) void kit_die(const char* format, ...);
/* Like realloc, but exits instead of returning NULL. */
void* kit_resize(void* memory, size_t size);

/* These two append to the string. */
void kit_put(kit_bytes* bytes, const char* more, size_t length);
void kit_put_text(kit_bytes* bytes, const char* more);
/* Frees the bytes, and leaves an empty string. */
void kit_empty(kit_bytes* bytes);
/* Returns the bytes, followed by a zero byte. Never returns NULL. */
const char* kit_text(const kit_bytes* bytes);
