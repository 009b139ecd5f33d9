/* The kit's JSON parser. Each function takes a cursor into zero-terminated text, and advances it past what
 * it has read. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "utf8.h"
#include "value.h"

enum { max_depth = 64 };

static bool read_value(const char** at, rehome_value* value, int depth);

static bool take(const char** at, const char* word) {
  if (strncmp(*at, word, strlen(word)) != 0) return false;
  *at += strlen(word);
  return true;
}

static void skip_space(const char** at) { *at += strspn(*at, " \t\r\n"); }

static bool take_token(const char** at, const char* token) {
  skip_space(at);
  return take(at, token);
}

static bool take_digits(const char** at) {
  const size_t count = strspn(*at, "0123456789");
  *at += count;
  return count > 0;
}

static bool read_hex(const char** at, int digits, uint32_t* number) {
  for (*number = 0; digits > 0; --digits, ++*at) {
    const int digit = tolower((unsigned char)**at);
    if (!isxdigit(digit)) return false;
    *number = *number * 16 + (uint32_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
  }
  return true;
}

static bool read_escape(const char** at, kit_bytes* string) {
  static const char letters[] = "\"\\/bfnrt";
  const char* letter = memchr(letters, **at, sizeof letters - 1);
  if (letter != NULL) {
    kit_put(string, &"\"\\/\b\f\n\r\t"[letter - letters], 1);
    ++*at;
    return true;
  }
  uint32_t point = 0;
  if (!take(at, "u") || !read_hex(at, 4, &point)) return false;
  if (point >= 0xD800 && point < 0xDC00) {
    uint32_t low = 0;
    if (!take(at, "\\u") || !read_hex(at, 4, &low) || low < 0xDC00 || low > 0xDFFF) return false;
    point = 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
  }
  kit_put_utf8(string, point);
  return true;
}

static bool read_string(const char** at, kit_bytes* string) {
  if (!take_token(at, "\"")) return false;
  while (!take(at, "\"")) {
    if ((unsigned char)**at < ' ') return false;
    if (!take(at, "\\")) {
      kit_put(string, (*at)++, 1);
    } else if (!read_escape(at, string)) {
      return false;
    }
  }
  return kit_is_utf8(string);
}

static bool read_number(const char** at, rehome_value* value) {
  const char* start = *at;
  take(at, "-");
  if (!take(at, "0") && !take_digits(at)) return false;
  const char* end_of_integer = *at;
  if (take(at, ".") && !take_digits(at)) return false;
  if (take(at, "e") || take(at, "E")) {
    if (!take(at, "+")) take(at, "-");
    if (!take_digits(at)) return false;
  }
  errno = 0;
  kit_set_int(value, strtoll(start, NULL, 10));
  if (*at != end_of_integer || errno == ERANGE) kit_set_double(value, strtod(start, NULL));
  return isfinite(value->real);
}

static bool read_list(const char** at, rehome_value* list, int depth) {
  kit_set_list(list);
  if (take_token(at, "]")) return true;
  do {
    if (!read_value(at, kit_append(list), depth + 1)) return false;
  } while (take_token(at, ","));
  return take_token(at, "]");
}

/* Turns {"$bytes": "HEX"} into its string, and leaves any other map alone. */
static bool unwrap_bytes(rehome_value* map) {
  const rehome_value* hex = kit_get(map, "$bytes");
  if (map->count != 1 || kit_kind(hex) != REHOME_STRING) return true;
  kit_bytes bytes = {0};
  const char* at = kit_text(&hex->string);
  for (uint32_t byte = 0; read_hex(&at, 2, &byte);) kit_put(&bytes, &(char){(char)byte}, 1);
  const bool is_whole = bytes.length * 2 == hex->string.length;
  kit_reset(map, REHOME_STRING);
  map->string = bytes;
  return is_whole;
}

static bool read_map(const char** at, rehome_value* map, int depth) {
  kit_set_map(map);
  if (take_token(at, "}")) return true;
  do {
    kit_bytes key = {0};
    const bool is_read = read_string(at, &key) && take_token(at, ":") &&
                         read_value(at, kit_add(map, key.data, key.length), depth + 1);
    kit_empty(&key);
    if (!is_read) return false;
  } while (take_token(at, ","));
  return take_token(at, "}") && unwrap_bytes(map);
}

static bool read_value(const char** at, rehome_value* value, int depth) {
  if (depth > max_depth) return false;
  skip_space(at);
  if (take(at, "[")) return read_list(at, value, depth);
  if (take(at, "{")) return read_map(at, value, depth);
  if (**at == '"') {
    kit_reset(value, REHOME_STRING);
    return read_string(at, &value->string);
  }
  const bool truth = take(at, "true");
  if (truth || take(at, "false")) {
    kit_set_bool(value, truth);
    return true;
  }
  return take(at, "null") || read_number(at, value);
}

int32_t kit_from_json(rehome_value* value, const char* json, size_t length) {
  kit_bytes terminated = {0};
  kit_put(&terminated, json, length);
  const char* at = terminated.data;
  rehome_value parsed = {0};
  bool is_read = read_value(&at, &parsed, 0);
  skip_space(&at);
  is_read = is_read && at == terminated.data + length;
  kit_empty(&terminated);
  kit_reset(is_read ? value : &parsed, REHOME_NULL);
  if (!is_read) return -1;
  *value = parsed;
  return 0;
}
