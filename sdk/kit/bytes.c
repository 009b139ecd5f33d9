#include "bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void kit_die(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  exit(1);
}

void* kit_resize(void* memory, size_t size) {
  void* resized = realloc(memory, size);
  if (resized == NULL) kit_die("the kit is out of memory");
  return resized;
}

void kit_put(kit_bytes* bytes, const char* more, size_t length) {
  bytes->data = kit_resize(bytes->data, bytes->length + length + 1);
  if (length > 0) memcpy(bytes->data + bytes->length, more, length);
  bytes->length += length;
  bytes->data[bytes->length] = '\0';
}

void kit_put_text(kit_bytes* bytes, const char* more) { kit_put(bytes, more, strlen(more)); }

void kit_empty(kit_bytes* bytes) {
  free(bytes->data);
  *bytes = (kit_bytes){0};
}

const char* kit_text(const kit_bytes* bytes) { return bytes->data != NULL ? bytes->data : ""; }
