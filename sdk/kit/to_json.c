#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "utf8.h"
#include "value.h"

static void put_hex(kit_bytes* out, char byte) {
  char digits[3];
  snprintf(digits, sizeof digits, "%02x", (unsigned char)byte);
  kit_put_text(out, digits);
}

static void put_quoted(kit_bytes* out, const kit_bytes* string) {
  static const char special[] = "\"\\\b\f\n\r\t";
  kit_put_text(out, "\"");
  for (size_t i = 0; i < string->length; ++i) {
    const char* found = memchr(special, string->data[i], sizeof special - 1);
    if (found != NULL) {
      kit_put_text(out, "\\");
      kit_put(out, &"\"\\bfnrt"[found - special], 1);
    } else if ((unsigned char)string->data[i] < ' ') {
      kit_put_text(out, "\\u00");
      put_hex(out, string->data[i]);
    } else {
      kit_put(out, &string->data[i], 1);
    }
  }
  kit_put_text(out, "\"");
}

static void put_string(kit_bytes* out, const kit_bytes* string) {
  if (kit_is_utf8(string)) {
    put_quoted(out, string);
    return;
  }
  kit_put_text(out, "{\"$bytes\":\"");
  for (size_t i = 0; i < string->length; ++i) put_hex(out, string->data[i]);
  kit_put_text(out, "\"}");
}

static void put_integer(kit_bytes* out, int64_t number) {
  char digits[32];
  snprintf(digits, sizeof digits, "%" PRId64, number);
  kit_put_text(out, digits);
}

static void put_real(kit_bytes* out, double number) {
  char digits[32] = "null";
  for (int precision = 15; precision <= 17 && isfinite(number); ++precision) {
    snprintf(digits, sizeof digits, "%.*g", precision, number);
    if (strtod(digits, NULL) == number) break;
  }
  kit_put_text(out, digits);
  if (digits[strspn(digits, "-0123456789")] == '\0') kit_put_text(out, ".0");
}

static void put_children(kit_bytes* out, const rehome_value* parent, const char* brackets) {
  kit_put(out, &brackets[0], 1);
  for (size_t i = 0; i < parent->count; ++i) {
    if (i > 0) kit_put_text(out, ",");
    if (parent->kind == REHOME_MAP) {
      put_quoted(out, &parent->keys[i]);
      kit_put_text(out, ":");
    }
    kit_put_json(out, &parent->items[i]);
  }
  kit_put(out, &brackets[1], 1);
}

void kit_put_json(kit_bytes* out, const rehome_value* value) {
  switch (kit_kind(value)) {
    case REHOME_BOOL:
      kit_put_text(out, value->integer != 0 ? "true" : "false");
      break;
    case REHOME_INT:
      put_integer(out, value->integer);
      break;
    case REHOME_DOUBLE:
      put_real(out, value->real);
      break;
    case REHOME_STRING:
      put_string(out, &value->string);
      break;
    case REHOME_LIST:
      put_children(out, value, "[]");
      break;
    case REHOME_MAP:
      put_children(out, value, "{}");
      break;
    default:
      kit_put_text(out, "null");
  }
}

int32_t kit_to_json(const rehome_value* value, const rehome_writer* out) {
  kit_bytes json = {0};
  kit_put_json(&json, value);
  const int32_t status = out->write(out->self, json.data, json.length);
  kit_empty(&json);
  return status;
}
